// Let |v| = 1 and E = M - v v'. By interlacing, all eigenvalues of M except the largest are at most |E|. Partition E
// into k row strips E_j. Then E'E = sum E_j' E_j, so |E|^2 <= sum |E_j E_j'|. For a random E this overestimates |E| by
// a factor (1 + sqrt k) / 2, at 1 / k of the flops of E'E. Given |E| <= b < r = v'Mv, Temple's inequality yields
//
//   lambda_max(M) <= r + |M v - r v|^2 / (r - b)
//
// A is Hermitian only up to rounding, so the bound applies to its Hermitian part. The strip bound is specific to
// this library.
#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/row_product.hpp>
#include <ridable/framework/linalg/precision.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/unit_diagonal/kernels/eigenvalue_bound.hpp>

#include <atomic>

namespace ridable::linalg {
namespace {

constexpr Index min_strip_row_count = 16;
constexpr double max_gram_flop_count = 2e11;

// Maximum number of terms in a single-precision sum, which makes the rounding error bound independent of n.
constexpr Index tile_length = 512;

// Returns the upper bound m + |(G - m I)^4|_F^(1/4) on the eigenvalues of a Hermitian G, where m = tr G / n. `g` is the
// real matrix Re G + Im G, which has the same Frobenius norm as G.
double bound_eigenvalues(Eigen::MatrixXd g) {
  const double mean = g.diagonal().mean();
  g.diagonal().array() -= mean;
  Eigen::MatrixXd operand;
  Eigen::MatrixXd square(g.rows(), g.cols());
  for (int squaring_count = 0; squaring_count < 2; ++squaring_count) {
    if (g.size() > 100'000 && poll_cancellation()) return infinity;
    multiply(operand = g + g.transpose(), g, square, 0.5);
    multiply(operand = g - g.transpose(), g.transpose(), square, 0.5, 1);
    g.swap(square);
  }
  return mean + std::sqrt(std::sqrt(g.norm()));
}

class DeflatedMatrix {
 public:
  DeflatedMatrix(const HermitianMatrix& a, double factor, ConstSpan s, ConstSpan v)
      : entries_(a.dense()->values()),
        scalar_width_(get_scalar_width(a.field())),
        factor_(factor),
        s_(s),
        v_(v),
        column_scales_(v.size()),
        conjugate_(v.begin(), v.end()),
        i_conjugate_(v.size(), 0) {
    as_row_matrix(column_scales_, size(), scalar_width_).colwise() = as_vector(s);
    if (a.field() == Field::real) return;
    as_vector<Complex>(conjugate_) = as_vector<Complex>(v).conjugate();
    as_vector<Complex>(i_conjugate_) = Complex(0, 1) * as_vector<Complex>(conjugate_);
  }

  // Returns an upper bound on |E| that is below 1, or nullopt. Tries the highest (cheapest) strip count first.
  std::optional<double> bound_norm() const {
    const auto n = static_cast<double>(size());
    const double min_strip_count = std::max(3.0, n * n * n * scalar_width_ / max_gram_flop_count);
    for (double candidate_strip_count = std::floor(n / min_strip_row_count);
         candidate_strip_count >= min_strip_count;) {
      const auto strip_count = static_cast<int>(candidate_strip_count);
      // Extrapolate the sum from the first strip, and skip the other strips if it would be too large.
      const double first_strip_bound = bound_strip(partition(size(), 0, strip_count, 1));
      const double total_bound = candidate_strip_count * first_strip_bound < 0.9
                                     ? first_strip_bound + bound_remaining_strips(strip_count)
                                     : candidate_strip_count * first_strip_bound;
      // The margins cover rounding of the entries of E, rounding in double precision, and underflow.
      if (candidate_strip_count * first_strip_bound < 0.9 && total_bound < 0.96)
        return 1.01 * std::sqrt(total_bound) + 1e-6;
      candidate_strip_count = std::floor(0.8 * candidate_strip_count / total_bound);
    }
    return std::nullopt;
  }

 private:
  Index size() const { return std::ssize(s_); }

  double bound_remaining_strips(int strip_count) const {
    Vector bounds(strip_count - 1);
    std::atomic<int> next_strip = 1;
    run_tasks(std::min(choose_partition_count(size() * size()), strip_count - 1), [&](int /*task_index*/) {
      for (int k = next_strip++; k < strip_count; k = next_strip++) {
        bounds[k - 1] = bound_strip(partition(size(), k, strip_count, 1));
      }
    });
    return as_vector(bounds).sum();
  }

  // Returns an upper bound on |E_j E_j'| for the strip `rows`. With complex rows R viewed as real rows, R (R + i R)' is
  // Re + Im of that Gram matrix. To first order its rounding error is at most (tile_length + 1) u |R| |R + i R| in the
  // Frobenius norm, where u is the unit roundoff and |R|^2 is the trace of the Gram matrix.
  double bound_strip(Range rows) const {
    const Index m = rows.size();
    const Index row_length = size() * scalar_width_;
    RowMajorMatrix<float> tile(m, std::min(tile_length, row_length));
    RowMajorMatrix<float> rotated_tile(m, scalar_width_ == 1 ? 0 : tile.cols());
    Eigen::MatrixXf product(m, m);
    Eigen::MatrixXd gram = Eigen::MatrixXd::Zero(m, m);
    for (Index first_column = 0; first_column < row_length; first_column += tile_length) {
      if (m * row_length > 100'000 && poll_cancellation()) is_cancelled_ = true;
      if (is_cancelled_) return infinity;
      const Range columns{first_column, std::min(first_column + tile_length, row_length)};
      for (Index i = 0; i < m; ++i) {
        write_row(rows.begin + i, columns, &tile(i, 0));
        if (scalar_width_ == 2) multiply_by_one_plus_i(&tile(i, 0), columns.size(), &rotated_tile(i, 0));
      }
      multiply(tile.leftCols(columns.size()),
               (scalar_width_ == 1 ? tile : rotated_tile).leftCols(columns.size()).transpose(), product);
      gram += product.cast<double>();
    }
    return bound_eigenvalues(gram) + tile_length * float_epsilon * gram.trace();
  }

  void write_row(Index i, Range columns, float* out) const {
    const double* const row = &entries_[i * size() * scalar_width_];
    const double scale = factor_ * s_[i];
    const double real = v_[i * scalar_width_];
    const double imaginary = scalar_width_ == 1 ? 0 : v_[i * scalar_width_ + 1];
    for (Index j = columns.begin; j < columns.end; ++j) {
      out[j - columns.begin] =
          static_cast<float>(scale * column_scales_[j] * row[j] - (real * conjugate_[j] + imaginary * i_conjugate_[j]));
    }
  }

  static void multiply_by_one_plus_i(const float* row, Index row_length, float* out) {
    for (Index j = 0; j < row_length; j += 2) {
      out[j] = row[j] - row[j + 1];
      out[j + 1] = row[j + 1] + row[j];
    }
  }

  ConstSpan entries_;
  Index scalar_width_;
  double factor_;
  ConstSpan s_;
  ConstSpan v_;
  Vector column_scales_;                            // s, with each entry repeated scalar_width_ times
  Vector conjugate_;                                // conj v
  Vector i_conjugate_;                              // i conj v
  mutable std::atomic<bool> is_cancelled_ = false;  // passes the cancellation to the worker threads
};

// Returns (M + M') v / 2.
Vector apply_hermitian_part(const HermitianMatrix& a, double factor, ConstSpan s, ConstSpan v) {
  const Index n = a.size();
  const Index scalar_width = get_scalar_width(a.field());
  const Index row_length = n * scalar_width;
  Vector x(row_length);
  Vector y(row_length, 0);
  as_row_matrix(x, n, scalar_width) = as_vector(s).asDiagonal() * as_row_matrix(v, n, scalar_width);
  Scratch scratch;
  const int task_count = choose_partition_count(n * row_length);
  RowProduct<double> product(a.field(), row_length, x, task_count, scratch);
  run_tasks(task_count, [&](int task_index) {
    const Range task_rows = partition(n, task_index, task_count);
    for (Index first_row = task_rows.begin; first_row < task_rows.end; first_row += min_strip_row_count) {
      const Range rows{first_row, std::min(first_row + min_strip_row_count, task_rows.end)};
      product.accumulate_product_and_adjoint(
          {&a.dense()->values()[first_row * row_length], row_length, rows.size(), row_length},
          rows.slice(Span(y), scalar_width), rows.slice(Span(x), scalar_width), task_index);
    }
  });
  product.reduce_partial_sums(y);
  as_row_matrix(y, n, scalar_width).array().colwise() *= factor / 2 * as_vector(s).array();
  return y;
}

}  // namespace

std::optional<double> bound_leading_eigenvalue(const HermitianMatrix& a, double factor, ConstSpan s, ConstSpan v) {
  Vector unit_vector(v.size());
  scale(1 / norm(v), v, unit_vector);
  const std::optional<double> deflated_norm_bound = DeflatedMatrix(a, factor, s, unit_vector).bound_norm();
  if (!deflated_norm_bound) return std::nullopt;

  // A sum of row_length terms has an error of at most row_length u |M|_F, and |E| < 1 gives |M|_F <= 1 + sqrt(n).
  const auto row_length = static_cast<double>(v.size());
  const double rounding_error = 8 * row_length * epsilon * (1 + std::sqrt(row_length));
  Vector product = apply_hermitian_part(a, factor, s, unit_vector);
  const double rayleigh_quotient = dot(unit_vector, product);
  axpy(-rayleigh_quotient, unit_vector, product);
  const double residual = norm(product) + rounding_error;
  const double spectral_gap = rayleigh_quotient - rounding_error - *deflated_norm_bound;
  if (!(spectral_gap > 0)) return std::nullopt;
  return rayleigh_quotient + rounding_error + residual * residual / spectral_gap;
}

}  // namespace ridable::linalg
