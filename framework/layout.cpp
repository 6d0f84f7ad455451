#include <ridable/framework/base/require.hpp>
#include <ridable/framework/layout.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {
namespace {

// Transposes consecutive matrices of `outer_size` contiguous slices, each with `inner_size` entries.
void transpose_matrices(ConstSpan source, Index outer_size, Index inner_size, Index scalar_width, Span destination) {
  for (Index offset = 0; offset < std::ssize(source); offset += outer_size * inner_size * scalar_width) {
    linalg::parallel_for(inner_size, 4 * outer_size, [&](linalg::Range entries) {
      for (Index i = 0; i < outer_size; ++i) {
        for (Index j = entries.begin; j < entries.end; ++j) {
          std::copy_n(&source[offset + (i * inner_size + j) * scalar_width], scalar_width,
                      &destination[offset + (j * outer_size + i) * scalar_width]);
        }
      }
    });
  }
}

}  // namespace

Shape Layout::shape() const {
  Shape axes{rows};
  if (columns != 1) axes.push_back(columns);
  if (copies != 1) axes.insert(axes.begin(), copies);
  return axes;
}

Array Layout::to_array(ConstSpan coordinates) const {
  Array array(shape(), field);
  if (by_rows || columns == 1) {
    linalg::copy(coordinates, array.values());
  } else {
    transpose_matrices(coordinates, columns, rows, get_scalar_width(field), array.values());
  }
  return array;
}

void Layout::from_array(const Array& array, Span coordinates) const {
  const bool is_flat = array.shape().size() == 1;
  if (is_flat && std::ssize(array.values()) == size()) {
    require(array.field() == Field::real || field == Field::complex, "expected a real point, got complex entries");
    return linalg::copy(array.values(), coordinates);
  }
  const Shape expected_shape = shape();
  const bool is_single_row = array.rows() == 1 && expected_shape.size() == 1;
  require(array.size() * get_scalar_width(field) == size() &&
              (array.rows() == expected_shape.front() || is_single_row) &&
              (array.shape().size() < 3 || expected_shape.size() < 3 || array.shape() == expected_shape),
          "expected a point of shape {}, got shape {}", format_shape(expected_shape), format_shape(array.shape()));
  const Array entries = array.convert_to_field(field);
  if (by_rows || columns == 1) return linalg::copy(entries.values(), coordinates);
  transpose_matrices(entries.values(), rows, columns, get_scalar_width(field), coordinates);
}

}  // namespace ridable
