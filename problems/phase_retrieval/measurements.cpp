#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/phase_retrieval/measurements.hpp>

#include <algorithm>
#include <cmath>

namespace ridable {
namespace {

Vector compute_intensities(const Array& magnitudes, linalg::Range rows) {
  const Index measurement_count = rows.size();
  require(magnitudes.size() == measurement_count, "expected {} magnitudes, one per measurement, got {}",
          measurement_count, magnitudes.size());
  const Array real_magnitudes = magnitudes.convert_to_field(Field::real);
  Vector intensities(measurement_count);
  const ConstSpan y = real_magnitudes.values();
  const auto is_invalid = [](double magnitude) { return !(magnitude >= 0 && magnitude < infinity); };
  const auto [invalid_count] = linalg::parallel_reduce(measurement_count, 2, [&](linalg::Range part) {
    as_vector(part.slice(Span(intensities))) = as_vector(part.slice(y)).cwiseAbs2();
    return std::array{std::ranges::count_if(part.slice(y), is_invalid)};
  });
  if (invalid_count > 0) {
    const auto invalid = std::ranges::find_if(y, is_invalid);
    throw_input_error("magnitude {} must be finite and >= 0, got {}", rows.begin + (invalid - y.begin()) + 1, *invalid);
  }
  return intensities;
}

}  // namespace

PhaseMeasurements::PhaseMeasurements(std::shared_ptr<const linalg::LinearMap> map, const Array& magnitudes,
                                     const RankGroup& ranks)
    : a(std::move(map)),
      partition(ranks, a->rows()),
      mean_square(partition.combine_means(a->mean_square())),
      intensities(compute_intensities(magnitudes, partition.rows)),
      row_scales(a->rows()) {
  linalg::fill(row_scales, 1 / mean_square);
  const double mean_intensity = partition.combine_means(as_vector(intensities).mean());
  require(mean_intensity > 0 && mean_square > 0,
          "the matrix and the magnitudes must be nonzero, got mean squares {} and {}", mean_square, mean_intensity);
}

void PhaseMeasurements::equilibrate(const Array& row_moduli, bool scales_rows) {
  const Index width = get_scalar_width(row_moduli.field());
  const Index row_length = width * a->columns();
  const Index repeat_count = a->rows() / row_moduli.rows();
  const int partition_count =
      static_cast<int>(std::min<Index>(linalg::choose_partition_count(row_moduli.size()), row_moduli.rows()));
  Eigen::ArrayXXd partial_sums = Eigen::ArrayXXd::Zero(row_length, partition_count);
  linalg::run_tasks(partition_count, [&](int partition_index) {
    const linalg::Range rows = linalg::partition(row_moduli.rows(), partition_index, partition_count, 1);
    for (Index i = rows.begin; i < rows.end; ++i) {
      const ConstSpan row = row_moduli.values().subspan(i * row_length, row_length);
      const Span scales = Span(row_scales).subspan(i * repeat_count, repeat_count);
      if (scales_rows) {
        const double row_mean = linalg::dot(row, row) / static_cast<double>(a->columns());
        linalg::fill(scales, row_mean > epsilon * epsilon * mean_square ? 1 / row_mean : 0);
      }
      partial_sums.col(partition_index) += scales[0] * as_vector(row).array().square();
    }
  });

  Eigen::ArrayXd sums = partial_sums.rowwise().sum() / static_cast<double>(row_moduli.rows()) * partition.get_weight();
  partition.ranks.sum_values(as_span(sums));
  column_scales.resize(a->columns());
  const double dark_threshold = epsilon * sums.maxCoeff();
  for (Index j = 0; j < a->columns(); ++j) {
    const double column_mean = sums.segment(j * width, width).sum();
    column_scales[j] = column_mean > dark_threshold ? 1 / column_mean : 0;
    if (column_scales[j] == 0) dark_columns.push_back(j);
  }
}

}  // namespace ridable
