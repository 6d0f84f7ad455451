#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/tensor/symmetric_tensor.hpp>

#include <array>

namespace ridable {
namespace {

Index infer_tensor_dimension(const Array& entries) {
  const Index n = std::lround(std::pow(static_cast<double>(entries.size()), 0.25));
  const Index entry_count = n * n * n * n;
  const std::vector<Shape> valid_shapes{{n, n, n, n}, {n * n, n * n}, {n, n * n * n}, {entry_count, 1}, {entry_count}};
  require(n > 0 && std::ranges::contains(valid_shapes, entries.shape()),
          "tensor must have shape n x n x n x n, n^2 x n^2, n x n^3 or n^4 x 1, got {}", format_shape(entries.shape()));
  return n;
}

// Reads only the entries with a <= b <= c <= d; the caller checks symmetry.
SymmetricTensor pack_tensor_entries(const Array& entries) {
  const Index n = infer_tensor_dimension(entries);
  require(entries.field() == Field::real, "tensor must be real, got complex entries");
  require(linalg::all_finite(entries.values()), "tensor must be finite, got NaN or infinity");
  return {n,
          [n, values = entries.values()](Index a, Index b, Index c, Index d) {
            return values[((a * n + b) * n + c) * n + d];
          },
          SymmetricTensor::CallOrder::concurrent};
}

[[noreturn]] void throw_asymmetry_error(std::array<Index, 4> indices, double entry, double symmetric_entry) {
  for (Index& index : indices) ++index;
  std::array sorted_indices = indices;
  std::ranges::sort(sorted_indices);
  throw_input_error("tensor must be symmetric, but entry ({}) = {} and entry ({}) = {}", fmt::join(indices, ", "),
                    entry, fmt::join(sorted_indices, ", "), symmetric_entry);
}

}  // namespace

SymmetricTensor::SymmetricTensor(const Array& entries) : SymmetricTensor(pack_tensor_entries(entries)) {
  const double tolerance = 1e-6 * linalg::compute_max_magnitude(packed_.values());
  linalg::parallel_for(n_ * n_, 2 * n_ * n_, [&](linalg::Range pairs) {
    Vector expected(n_ * n_);
    for (Index ab = pairs.begin; ab < pairs.end; ++ab) {
      unpack_matrix(packed_.values().subspan(get_pair_index(n_, ab / n_, ab % n_) * pair_count()), expected);
      const ConstSpan actual = entries.values().subspan(ab * n_ * n_);
      for (Index cd = 0; cd < n_ * n_; ++cd) {
        if (std::abs(actual[cd] - expected[cd]) <= tolerance) continue;
        throw_asymmetry_error({ab / n_, ab % n_, cd / n_, cd % n_}, actual[cd], expected[cd]);
      }
    }
  });
}

SymmetricTensor::SymmetricTensor(Index n, FunctionRef<double(Index, Index, Index, Index)> entry, CallOrder order)
    : n_(n) {
  validate_size(n);
  packed_ = Array({pair_count(), pair_count()});
  auto p = packed_.matrix();
  const auto store_symmetric = [&](Index row, Index column, double value) {
    // NOLINTNEXTLINE(*-suspicious-call-argument): the swapped indices address the transposed entry
    p(row, column) = p(column, row) = value;
  };
  const auto store_entries = [&](Index a, Index b) {
    for (Index c = b; c < n; ++c) {
      for (Index d = c; d < n; ++d) {
        const double value = entry(a, b, c, d);
        store_symmetric(get_pair_index(n, a, b), get_pair_index(n, c, d), value);
        store_symmetric(get_pair_index(n, a, c), get_pair_index(n, b, d), value);
        store_symmetric(get_pair_index(n, a, d), get_pair_index(n, b, c), value);
      }
    }
  };
  // The work decreases with `a`, so its values are assigned round-robin.
  const int partition_count = order == CallOrder::concurrent ? linalg::choose_partition_count(packed_.size()) : 1;
  linalg::run_tasks(partition_count, [&](int partition_index) {
    for (Index a = partition_index; a < n; a += partition_count) {
      for (Index b = a; b < n; ++b) store_entries(a, b);
    }
  });
}

void SymmetricTensor::validate_size(Index n) {
  require(n >= 1, "tensor: n must be >= 1, got {}", n);
  require_memory(2 * std::pow(static_cast<double>(n), 4), fmt::format("a tensor of size {}", n));
}

void SymmetricTensor::unpack_matrix(ConstSpan packed_entries, Span matrix) const {
  for (Index a = 0, packed_index = 0; a < n_; ++a) {
    for (Index b = a; b < n_; ++b) matrix[a * n_ + b] = matrix[b * n_ + a] = packed_entries[packed_index++];
  }
}

void Contraction::apply(Span matrices) {
  const Index n = tensor_.size();
  const Index m = tensor_.pair_count();
  const Index matrix_count = std::ssize(matrices) / (n * n);
  const auto pack_matrices = [&](linalg::Range range) {
    for (Index k = range.begin, packed_index = k * m; k < range.end; ++k) {
      const auto matrix = as_matrix(matrices.subspan(k * n * n), n, n);
      for (Index a = 0; a < n; ++a) {
        packed_[packed_index++] = matrix(a, a);
        for (Index b = a + 1; b < n; ++b) packed_[packed_index++] = matrix(a, b) + matrix(b, a);
      }
    }
  };
  linalg::parallel_for(matrix_count, 2 * n * n, pack_matrices, 1);
  const ConstSpan p = tensor_.packed_matrix().values();
  if (matrix_count > 2) {
    linalg::multiply(as_matrix(p, m, m), as_matrix(packed_, m, matrix_count), as_matrix(products_, m, matrix_count));
  } else {
    // For one or two columns, packing the matrix for GEMM would cost more than the product.
    linalg::parallel_for(m, m, [&](linalg::Range rows) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        for (Index k = 0; k < matrix_count; ++k) {
          products_[k * m + i] = linalg::dot(p.subspan(i * m, m), ConstSpan(packed_).subspan(k * m, m));
        }
      }
    });
  }
  const auto unpack_matrices = [&](linalg::Range range) {
    for (Index k = range.begin; k < range.end; ++k) {
      tensor_.unpack_matrix(ConstSpan(products_).subspan(k * m), matrices.subspan(k * n * n));
    }
  };
  linalg::parallel_for(matrix_count, 2 * n * n, unpack_matrices, 1);
}

}  // namespace ridable
