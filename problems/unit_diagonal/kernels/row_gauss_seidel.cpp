#include <ridable/framework/linalg/sparse/parallel_rows.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/unit_diagonal/kernels/row_gauss_seidel.hpp>

#include <atomic>

namespace ridable::linalg {
namespace {

// A dense matrix is processed in groups of this many rows.
constexpr Index dense_group_size = DenseOperator::band_row_count / 2;

// On its own cache line, since all threads increment it.
struct alignas(64) ChunkCounter {
  std::atomic<Index> next;
};

template <int Length>
using FixedRow = Eigen::Matrix<double, Length, 1>;

template <int Length = 2, class Element>
auto map_row(Element* x, Index i) {
  return FixedRow<Length>::Map(x + Length * i);
}

// Returns the sum over k in `range` of entries[k] times row get_column_index(k) of `x`.
template <Field ScalarField, int Length, class Entry, class ColumnFunction>
EIGEN_ALWAYS_INLINE FixedRow<Length> compute_weighted_sum(Range range, const Entry* entries, const double* x,
                                                          const ColumnFunction& get_column_index) {
  constexpr Index scalar_width = get_scalar_width(ScalarField);
  std::array<FixedRow<Length>, 4> sums;
  sums.fill(FixedRow<Length>::Zero());
  const auto add_terms = [&](Index k, auto term_count) {
    for (Index t = 0; t < term_count(); ++t) {
      sums[t] += double{entries[k * scalar_width + t]} * map_row<Length>(x, get_column_index(k + t / scalar_width));
    }
  };
  Index k = range.begin;
  for (; k + 4 / scalar_width <= range.end; k += 4 / scalar_width) add_terms(k, std::integral_constant<int, 4>());
  for (; k < range.end; ++k) add_terms(k, std::integral_constant<int, scalar_width>());
  FixedRow<Length> odd_sum = sums[1] + sums[3];
  for (Index j = 0; ScalarField == Field::complex && j < Length; j += 2) {
    odd_sum.template segment<2>(j) = FixedRow<2>(-odd_sum[j + 1], odd_sum[j]);
  }
  return sums[0] + sums[2] + odd_sum;
}

template <Field ScalarField, int Length>
EIGEN_ALWAYS_INLINE FixedRow<Length> compute_row_product(const SparseMatrix& a, Index i, const double* x) {
  return compute_weighted_sum<ScalarField, Length>({a.row_offsets()[i], a.row_offsets()[i + 1]}, a.values().data(), x,
                                                   [columns = a.column_indices()](Index k) { return columns[k]; });
}

template <Field ScalarField, int Length>
[[gnu::flatten, gnu::noinline]] void compute_row_products(const SparseMatrix& a, Range rows, const double* x,
                                                          double* out) {
  for (Index i = rows.begin; i < rows.end; ++i)
    map_row<Length>(out, i) = compute_row_product<ScalarField, Length>(a, i, x);
}

template <int Length>
FixedRow<Length> compute_u_projection(ConstSpan u, const double* x) {
  return parallel_reduce(std::ssize(u), Length, [&](Range rows) {
    FixedRow<Length> sum = FixedRow<Length>::Zero();
    for (Index i = rows.begin; i < rows.end; ++i) sum += u[i] * map_row<Length>(x, i);
    return std::array{sum};
  })[0];
}

// Calls visit(rows) on each group of dense rows in [begin, end).
void for_each_dense_group(Index begin, Index end, const auto& visit) {
  for (Index i = begin; i < end; i += dense_group_size) visit(Range{i, std::min(i + dense_group_size, end)});
}

}  // namespace

// Computes the row updates of one sweep and accumulates its cost decrease and gradient norm.
template <int Length>
class RowGaussSeidel::RowUpdater {
 public:
  RowUpdater(const RowGaussSeidel& kernel, double relaxation_factor)
      : factor_(kernel.factor_),
        u_(kernel.u_),
        relaxation_factor_(relaxation_factor),
        u_projection_(compute_u_projection<Length>(u_, kernel.x_.data())) {}

  // Returns the updated row `i`, given its current value `x` and row `i` of (A - diag(A)) X.
  EIGEN_ALWAYS_INLINE FixedRow<Length> relax_row(Index i, const FixedRow<Length>& x,
                                                 const FixedRow<Length>& off_diagonal_product) {
    FixedRow<Length> descent_direction = -factor_ * off_diagonal_product;
    if (!u_.empty()) descent_direction -= u_[i] * (u_projection_ - u_[i] * x);
    const double squared_direction_norm = descent_direction.squaredNorm();
    if (squared_direction_norm < std::numeric_limits<double>::min()) return x;
    const double direction_norm = std::sqrt(squared_direction_norm);
    const FixedRow<Length> optimal_row = descent_direction / direction_norm;
    const double squared_distance = (optimal_row - x).squaredNorm();
    if (squared_distance < epsilon * epsilon) return x;

    FixedRow<Length> updated_row = optimal_row;
    if (relaxation_factor_ > 0) updated_row = (optimal_row + relaxation_factor_ * (optimal_row - x)).normalized();
    decrease_ += direction_norm * (squared_distance - (optimal_row - updated_row).squaredNorm());
    squared_gradient_norm_ += squared_direction_norm * squared_distance * (4 - squared_distance);
    if (!u_.empty()) u_projection_ += u_[i] * (updated_row - x);
    return updated_row;
  }

  BlockMinimization::Sweep get_statistics() const {
    return {decrease_, std::sqrt(std::max(squared_gradient_norm_, 0.0))};
  }

 private:
  double factor_;
  ConstSpan u_;
  double relaxation_factor_;
  FixedRow<Length> u_projection_;
  double decrease_ = 0;
  double squared_gradient_norm_ = 0;
};

RowGaussSeidel::RowGaussSeidel(const HermitianMatrix& a, const DenseOperator* dense, double factor, ConstSpan u,
                               Index row_length)
    : a_(a),
      dense_(dense),
      factor_(factor),
      u_(u),
      row_length_(row_length),
      stride_(row_length == 2 ? 2 : max_row_length),
      x_(stride_ * a.size()) {
  if (dense == nullptr) plan_sparse_lookahead();
  if (dense != nullptr && row_length == 2) plan_dense_lookahead();
  if (row_length < stride_) fill(x_, 0);
  if (block_size_ == 0) return;
  off_diagonal_products_.resize(x_.size());
  steps_.resize(x_.size());
}

// Longer blocks need fewer synchronizations, but their windows put more of the work on one thread.
void RowGaussSeidel::plan_dense_lookahead() {
  constexpr Index block_count = 24;
  const Index group_count = 1 + a_.size() / (block_count * dense_group_size);
  block_size_ = group_count * dense_group_size;
  const Index block_work = block_size_ * a_.size() * get_scalar_width(a_.field()) / 2;
  task_count_ = static_cast<int>(std::min<Index>(choose_partition_count(block_work), group_count));
}

// The synchronizations cost in proportion to the block count, and the windows to the work divided by it.
void RowGaussSeidel::plan_sparse_lookahead() {
  const SparseMatrix& a = *a_.sparse();
  const Index work = compute_row_work(a.row_offsets());
  const auto block_count = 1 + static_cast<int>(std::sqrt(work) / 25);
  const int task_count = choose_partition_count(work / block_count * 2 * stride_);
  if (task_count == 1) return;
  const int chunks_per_block = 8 * task_count;
  const int chunk_count = block_count * chunks_per_block;
  for (int chunk = 0; chunk < chunk_count; ++chunk) {
    chunk_offsets_.push_back(find_rows(a.row_offsets(), partition(work, chunk, chunk_count, 1)).begin);
  }
  chunk_offsets_.push_back(a.rows());

  std::vector<Range> window_entries(a.rows());
  const auto [window_entry_count] = parallel_reduce(chunk_count, work / chunk_count, [&](Range chunks) {
    std::array<Index, 1> entry_count{};
    for (Index chunk = chunks.begin; chunk < chunks.end; ++chunk) {
      const Index first_column = chunk_offsets_[std::max<Index>(chunk / chunks_per_block - 1, 0) * chunks_per_block];
      for (Index i = chunk_offsets_[chunk]; i < chunk_offsets_[chunk + 1]; ++i) {
        window_entries[i] = {find_entry(a, i, first_column), find_entry(a, i, i + 1)};
        entry_count[0] += window_entries[i].size();
      }
    }
    return entry_count;
  });
  if (window_entry_count > a.nonzero_count() / 4) return;  // as in a banded matrix
  windows_ = build_by_rows(a.rows(), a.field(), 4, [&](Index i, const auto& add) {
    for (Index k = window_entries[i].begin; k < window_entries[i].end; ++k) add(a.column_indices()[k], a.value(k));
  });
  task_count_ = task_count;
  block_size_ = chunks_per_block;
}

void RowGaussSeidel::load_point(ConstSpan x, ConstSpan cx) {
  if (row_length_ == stride_) {
    copy(x, x_);
  } else {
    as_row_matrix(x_, a_.size(), stride_).leftCols(row_length_) = as_row_matrix(x, a_.size(), row_length_);
  }
  if (dense_ == nullptr || row_length_ != 2) return;
  scale(1 / factor_, cx, off_diagonal_products_);
  const FixedRow<2> u_projection = compute_u_projection<2>(u_, x_.data()) / factor_;
  for (Index i = 0; i < std::ssize(u_); ++i) map_row(off_diagonal_products_.data(), i) -= u_[i] * u_projection;
  reset_incremental_products();
}

void RowGaussSeidel::store_point(Span x) const {
  if (row_length_ == stride_) return copy(x_, x);
  as_row_matrix(x, a_.size(), row_length_) = as_row_matrix(x_, a_.size(), stride_).leftCols(row_length_);
}

void RowGaussSeidel::reset_incremental_products() {
  const ConstSpan entries = a_.dense()->values();
  const Index n = a_.size();
  const Index diagonal_stride = (n + 1) * get_scalar_width(a_.field());
  for (Index i = 0; i < n; ++i) {
    map_row(off_diagonal_products_.data(), i) -= entries[i * diagonal_stride] * map_row(x_.data(), i);
  }
  fill(steps_, 0);
  accumulated_step_norm_ = sweep_count_ = 0;
}

template <Field ScalarField, int Length>
BlockMinimization::Sweep RowGaussSeidel::sweep_rows(double relaxation_factor) {
  if (task_count_ > 1) return sweep_rows_with_lookahead<ScalarField, Length>(relaxation_factor);
  RowUpdater<Length> updater(*this, relaxation_factor);
  double* const x = x_.data();
  const Index n = a_.size();
  const auto sweep_all_rows = [&](const auto& compute_off_diagonal_product) {
    for (Index i = 0; i < n; ++i) {
      const FixedRow<Length> previous_row = map_row<Length>(x, i);
      map_row<Length>(x, i).setZero();  // excludes the diagonal entry from the product
      map_row<Length>(x, i) = updater.relax_row(i, previous_row, compute_off_diagonal_product(i));
    }
  };
  if (const SparseMatrix* const a = a_.sparse()) {
    sweep_all_rows([&](Index i) { return compute_row_product<ScalarField, Length>(*a, i, x); });
  } else {
    sweep_all_rows([&](Index i) {
      return compute_weighted_sum<ScalarField, Length>(
          {0, n}, &a_.dense()->values()[i * n * get_scalar_width(ScalarField)], x, std::identity());
    });
  }
  return updater.get_statistics();
}

template <Field ScalarField, int Length>
BlockMinimization::Sweep RowGaussSeidel::sweep_rows_with_lookahead(double relaxation_factor) {
  RowUpdater<Length> shared_updater(*this, relaxation_factor);
  // The other threads are reading x_, so each updated row replaces its product until the block is complete.
  const auto relax_block = [&, x = x_.data(), products = off_diagonal_products_.data(),
                            steps = steps_.data()](Range rows) {
    RowUpdater<Length> updater = shared_updater;
    for (Index i = rows.begin; i < rows.end; ++i) {
      // Another core wrote the products.
      for (double* const array : {x, products, steps}) __builtin_prefetch(array + Length * std::min(i + 24, rows.end));
      const FixedRow<Length> previous_row = map_row<Length>(x, i);
      map_row<Length>(steps, i) = -previous_row;  // subtracts the diagonal entry's term from the product
      auto row = map_row<Length>(products, i);
      row = updater.relax_row(i, previous_row, row + compute_row_product<ScalarField, Length>(windows_, i, steps));
      map_row<Length>(steps, i) = row - previous_row;
    }
    shared_updater = updater;
  };
  const Index chunk_count = std::ssize(chunk_offsets_) - 1;
  for (Index first_chunk = 0; first_chunk <= chunk_count; first_chunk += block_size_) {
    const Range updated_rows{chunk_offsets_[std::max<Index>(first_chunk - block_size_, 0)],
                             chunk_offsets_[first_chunk]};
    const Index end_chunk = std::min(first_chunk + block_size_, chunk_count);
    ChunkCounter counter{first_chunk};
    run_tasks(task_count_, [&](int task_index) {
      if (task_index == 0) relax_block(updated_rows);
      for (Index chunk = counter.next++; chunk < end_chunk; chunk = counter.next++) {
        compute_row_products<ScalarField, Length>(*a_.sparse(), {chunk_offsets_[chunk], chunk_offsets_[chunk + 1]},
                                                  x_.data(), off_diagonal_products_.data());
      }
    });
    copy(updated_rows.slice(Span(off_diagonal_products_), Length), updated_rows.slice(Span(x_), Length));
  }
  return shared_updater.get_statistics();
}

// The products of `rows` must include the steps of all preceding groups.
template <Field ScalarField, class T>
void RowGaussSeidel::relax_dense_rows(Range rows, RowUpdater<2>& updater) {
  const RowBlock<T> block = dense_->get_row_block<T>(rows);
  for (Index i = rows.begin; i < rows.end; ++i) {
    auto x = map_row(x_.data(), i);
    auto step = map_row(steps_.data(), i);
    auto off_diagonal_product = map_row(off_diagonal_products_.data(), i);
    step.setZero();  // excludes the diagonal entry from the product
    off_diagonal_product += compute_weighted_sum<ScalarField, 2>(rows, block.data + (i - rows.begin) * block.stride,
                                                                 steps_.data(), std::identity());
    const FixedRow<2> updated_row = updater.relax_row(i, x, off_diagonal_product);
    step = updated_row - x;
    x = updated_row;
  }
}

// Reads only the lower triangle of A. Each group of rows adds the steps of all preceding rows to its products, is
// updated, and then adds its own steps to the products of the preceding rows while its entries are still in cache.
template <Field ScalarField, class T>
BlockMinimization::Sweep RowGaussSeidel::sweep_triangle(double relaxation_factor) {
  constexpr Index scalar_width = get_scalar_width(ScalarField);
  const Index n = a_.size();
  alignas(64) RowUpdater<2> updater(*this, relaxation_factor);
  alignas(64) RowProduct<T> product(ScalarField, n * scalar_width, {}, task_count_, scratch_, 2 / scalar_width);
  const auto get_entries = [&](Range rows, Range columns) {
    const RowBlock<T> block = dense_->get_row_block<T>(rows);
    return RowBlock<T>{block.data + columns.begin * scalar_width, block.stride, rows.size(),
                       columns.size() * scalar_width, /*is_read_twice=*/task_count_ == 1};
  };
  const auto add_product = [&](Range rows, Range columns) {
    product.accumulate_product(get_entries(rows, columns), columns.begin * scalar_width,
                               rows.slice(Span(off_diagonal_products_), 2));
  };
  const auto add_adjoint_product = [&](Range rows, int task_index) {
    product.accumulate_adjoint_product(get_entries(rows, {0, rows.begin}), rows.slice(Span(steps_), 2), task_index);
  };
  const auto relax_group = [&](Range rows, Index window_begin) {
    const RowBlock<T> diagonal_block = get_entries(rows, rows);
    for (Index i = 0; i < rows.size(); ++i) __builtin_prefetch(diagonal_block.data + i * diagonal_block.stride);
    add_product(rows, {window_begin, rows.begin});
    relax_dense_rows<ScalarField, T>(rows, updater);
    product.set_input(rows.begin * scalar_width, rows.slice(Span(steps_), 2));
    if (task_count_ == 1) add_adjoint_product(rows, 0);
  };

  if (task_count_ == 1) for_each_dense_group(0, n, [&](Range rows) { relax_group(rows, 0); });
  for (Index first_row = 0; task_count_ > 1 && first_row < n + block_size_; first_row += block_size_) {
    const Range previous_rows{std::max<Index>(first_row - block_size_, 0), std::min(first_row, n)};
    const Index end_row = std::min(first_row + block_size_, n);
    const Index lookahead_end = std::min(end_row + block_size_, n);
    ChunkCounter counter{end_row};
    run_tasks(task_count_, [&](int task_index) {
      if (task_index == 0)
        for_each_dense_group(first_row, end_row, [&](Range rows) { relax_group(rows, previous_rows.begin); });
      // Each task has its own sum of adjoint products, so these need a fixed assignment to be repeatable.
      const Range task_rows = partition(previous_rows.size(), task_index, task_count_, dense_group_size);
      for_each_dense_group(previous_rows.begin + task_rows.begin, previous_rows.begin + task_rows.end,
                           [&](Range rows) { add_adjoint_product(rows, task_index); });
      for (Index i = 0; (i = counter.next.fetch_add(dense_group_size)) < lookahead_end;) {
        add_product({i, std::min(i + dense_group_size, n)}, {0, first_row});
      }
    });
  }
  product.reduce_partial_sums(off_diagonal_products_);

  // Recompute the products before their accumulated rounding error becomes comparable to the latest step. Also
  // recompute every 50 sweeps: that error can drive a persistent global rotation, in which case the steps never shrink.
  const double step_norm = norm(steps_);
  accumulated_step_norm_ += step_norm;
  if (step_norm < 64 * std::numeric_limits<T>::epsilon() * accumulated_step_norm_ || ++sweep_count_ == 50) {
    dense_->apply(x_, off_diagonal_products_, Precision::full, scratch_);
    reset_incremental_products();
  }
  return updater.get_statistics();
}

template <Field ScalarField>
BlockMinimization::Sweep RowGaussSeidel::dispatch_sweep(double relaxation_factor) {
  if (stride_ == max_row_length) return sweep_rows<ScalarField, max_row_length>(relaxation_factor);
  if (dense_ == nullptr) return sweep_rows<ScalarField, 2>(relaxation_factor);
  return dense_->has_single_precision_copy() ? sweep_triangle<ScalarField, float>(relaxation_factor)
                                             : sweep_triangle<ScalarField, double>(relaxation_factor);
}

BlockMinimization::Sweep RowGaussSeidel::run_sweep(double relaxation_factor) {
  return a_.field() == Field::real ? dispatch_sweep<Field::real>(relaxation_factor)
                                   : dispatch_sweep<Field::complex>(relaxation_factor);
}

}  // namespace ridable::linalg
