#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/dense/square_matrix.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/feasibility/quadratic_forms.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/problems/feasibility/quadratic_forms.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/framework/linalg/simd/lanes-inl.hpp>

#include <hwy/cache_control.h>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

// Rows are short, so wider vectors would leave a long scalar remainder loop.
using NarrowTag = hn::CappedTag<double, 4>;

// Writes the dot products of `x` with R consecutive rows of length `n` to `out`.
template <Index R>
HWY_INLINE void dot_row_group(const double* rows, Index n, const double* x, double* out) {
  const NarrowTag d;
  auto sums = make_zero_vectors<R>(d);
  Index j = 0;
  for (; j + lane_count_v<NarrowTag> <= n; j += lane_count_v<NarrowTag>) {
    for (Index r = 0; r < R; ++r) sums[r] = hn::MulAdd(hn::LoadU(d, rows + r * n + j), hn::LoadU(d, x + j), sums[r]);
  }
  std::array<double, R> dot_products;
  for (Index r = 0; r < R; ++r) dot_products[r] = reduce_sum(d, sums[r]);
  // The constant trip-count bound stops compilers from vectorizing this short remainder loop.
  for (Index k = 0; k < lane_count_v<NarrowTag> - 1 && j + k < n; ++k) {
    for (Index r = 0; r < R; ++r) dot_products[r] += rows[r * n + j + k] * x[j + k];
  }
  for (Index r = 0; r < R; ++r) out[r] = dot_products[r];
}

void dot_rows(Index row_count, Index n, const double* rows, const double* x, double* out) {
  Index i = 0;
  for (; i + 4 <= row_count; i += 4) dot_row_group<4>(rows + i * n, n, x, out + i);
  for (; i < row_count; ++i) dot_row_group<1>(rows + i * n, n, x, out + i);
}

// Computes out = (P x + P'x) / 2 and returns x'out. Prefetches the next matrix during the second product.
double multiply_symmetric_part(Index n, const double* p, const double* x, double* out) {
  dot_rows(n, n, p, x, out);
  const auto add_transposed_product = [=](auto d, Index j) HWY_ATTR {
    auto sums = make_zero_vectors<4>(d);
    const auto add_row = [&](Index i, Index k)
                             HWY_ATTR { sums[k] = hn::MulAdd(hn::LoadU(d, p + i * n + j), hn::Set(d, x[i]), sums[k]); };
    Index i = 0;
    for (; i + 4 <= n; i += 4) {
      for (Index k = 0; k < 16; k += 8) hwy::Prefetch(p + (n + j) * n + 4 * i + k);
      for (Index k = 0; k < 4; ++k) add_row(i + k, k);
    }
    for (; i < n; ++i) add_row(i, 0);
    const auto sum_of_products = (sums[0] + sums[1]) + (sums[2] + sums[3]) + hn::LoadU(d, out + j);
    hn::StoreU(hn::Set(d, 0.5) * sum_of_products, d, out + j);
  };
  Index j = 0;
  for (; j + lane_count_v<NarrowTag> <= n; j += lane_count_v<NarrowTag>) add_transposed_product(NarrowTag(), j);
  for (; j < n; ++j) add_transposed_product(hn::CappedTag<double, 1>(), j);
  return compute_inner_products(n, x, out)[0];
}

// Adds matrix i - 1 to `sum` while computing the norm of matrix i, so that memory reads overlap with arithmetic.
void accumulate_normalized_matrices(Index matrix_count, Index size, const double* p, double* norms, double* sum) {
  constexpr Index prefetch_offset = 512;
  double weight = 0;
  for (Index i = 0; i <= matrix_count && matrix_count > 0; ++i) {
    const double* const previous_matrix = p + std::max<Index>(i - 1, 0) * size;
    const double* const current_matrix = p + std::min(i, matrix_count - 1) * size;
    const double squared_norm = sum_over_lanes<1>(size, [=](auto d, Index k, auto& sums) HWY_ATTR {
      hwy::Prefetch(current_matrix + k + prefetch_offset);
      const auto entry = hn::LoadU(d, current_matrix + k);
      sums[0] = hn::MulAdd(entry, entry, sums[0]);
      hn::StoreU(hn::MulAdd(hn::Set(d, weight), hn::LoadU(d, previous_matrix + k), hn::LoadU(d, sum + k)), d, sum + k);
    })[0];
    if (i < matrix_count) norms[i] = std::sqrt(squared_norm);
    weight = squared_norm > 0 ? 1 / std::sqrt(squared_norm) : 0;
  }
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {

QuadraticForms::QuadraticForms(Array forms) : forms_(std::move(forms)), norms_(forms_.rows()) {
  const Shape& shape = forms_.shape();
  require(shape.size() == 3 && shape[1] == shape[2] && !forms_.empty(),
          "forms must be a nonempty m x n x n array, got shape {}", format_shape(shape));
  forms_ = forms_.convert_to_field(Field::real);
  const Index size = dimension() * dimension();
  const auto partition_count =
      static_cast<int>(std::min<Index>(choose_partition_count(form_count() * size), form_count()));
  normalized_sum_.resize(size);
  Vector partial_sums;
  sum_partitions(partition_count, normalized_sum_, partial_sums, [&](int partition_index, Span sum) {
    const Range form_range = partition(form_count(), partition_index, partition_count, 1);
    const auto kernel = RIDABLE_DISPATCH(accumulate_normalized_matrices);
    kernel(form_range.size(), size, &forms_.values()[form_range.begin * size], &norms_[form_range.begin], sum.data());
  });
  for (Index i = 0; i < form_count(); ++i)
    require(std::isfinite(norms_[i]), "forms[{}] has norm {}: expected no NaN, infinity or overflow", i, norms_[i]);
  make_hermitian(Field::real, dimension(), normalized_sum_);
}

double QuadraticForms::apply(Index i, ConstSpan x, Span product) const {
  const Index n = dimension();
  return RIDABLE_DISPATCH(multiply_symmetric_part)(n, &forms_.values()[i * n * n], x.data(), product.data());
}

double QuadraticForms::compute_value(Index i, ConstSpan outer_product) const {
  return dot(Range{i, i + 1}.slice(forms_.values(), dimension() * dimension()), outer_product);
}

void QuadraticForms::compute_outer_product(ConstSpan x, Span out) {
  as_matrix(out, std::ssize(x), std::ssize(x)) = as_vector(x).lazyProduct(as_vector(x).transpose());
}

ActiveFormFilter::ActiveFormFilter(const QuadraticForms& forms)
    : forms_(forms),
      n_(forms.dimension()),
      point_history_(history_size * n_),
      squared_distances_(history_size),
      last_evaluated_search_(forms.form_count()),
      values_(forms.form_count()),
      products_(forms.form_count() * n_),
      active_indices_(forms.form_count()) {}

void ActiveFormFilter::record_point(ConstSpan x) {
  const auto get_point = [&](Index slot) { return as_vector(Span(point_history_).subspan(slot * n_, n_)); };
  get_point(search_count_ % history_size) = as_vector(x);
  const double rounding_factor = 16 * static_cast<double>(n_) * epsilon;
  for (Index slot = 0; slot < std::min(search_count_, history_size); ++slot) {
    squared_distances_[slot] = (get_point(slot) - as_vector(x)).squaredNorm() +
                               rounding_factor * (get_point(slot).squaredNorm() + as_vector(x).squaredNorm());
  }
}

std::span<const Index> ActiveFormFilter::find_active_forms(ConstSpan x, double threshold) {
  record_point(x);
  // Marks the forms first, so that the active ones can be divided evenly among the threads.
  const ConstSpan norms = forms_.norms();
  const auto mark_active_forms = [&](Range range) {
    std::array<double, 256> dot_products;
    for (Index first_index = range.begin; first_index < range.end; first_index += std::ssize(dot_products)) {
      const Index batch_size = std::min(std::ssize(dot_products), range.end - first_index);
      RIDABLE_DISPATCH(dot_rows)(batch_size, n_, product(first_index).data(), x.data(), dot_products.data());
      for (Index i = first_index; i < first_index + batch_size; ++i) {
        const double lower_bound = 2 * dot_products[i - first_index] - values_[i] -
                                   norms[i] * squared_distances_[last_evaluated_search_[i] % history_size];
        active_indices_[i] =
            static_cast<Index>(search_count_ - last_evaluated_search_[i] >= history_size || !(lower_bound > threshold));
      }
    }
  };
  if (search_count_ == 0) std::ranges::fill(active_indices_, 1);
  if (search_count_ > 0) parallel_for(forms_.form_count(), n_, mark_active_forms);
  Index active_count = 0;
  for (Index i = 0; i < forms_.form_count(); ++i) {
    const Index is_active = active_indices_[i];
    active_indices_[active_count] = i;
    active_count += is_active;
  }

  const std::span<const Index> active_indices(active_indices_.data(), active_count);
  parallel_for(active_count, n_ * n_, [&](Range range) {
    for (const Index i : range.slice(active_indices)) {
      values_[i] = forms_.apply(i, x, Span(products_).subspan(i * n_, n_));
      last_evaluated_search_[i] = search_count_;
    }
  });
  ++search_count_;
  return active_indices;
}

}  // namespace ridable::linalg
#endif
