#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/eigenvector/block_kernels.hpp>
#include <ridable/problems/eigenvector/spectral_transform.hpp>

#include <cmath>

namespace ridable::spectral {
namespace {

class Negation : public SpectralTransform {
 public:
  explicit Negation(const Pencil& pencil) : pencil_(pencil) {}

  void apply(ConstSpan x, Span out) override {
    pencil_.apply(x, out, workspace_);
    if (pencil_.sign() > 0) linalg::scale(-1, out, out);
  }

  double compute_eigenvalue(double value) const override { return -value; }
  double compute_residual_gain(double /*value*/) const override { return 1; }

 private:
  const Pencil& pencil_;
  Pencil::Workspace workspace_;
};

// T_0 = 1, T_1 = t and T_(d+1) = 2 t T_d - T_(d-1), for t = (center - lambda) / radius.
class ChebyshevFilter : public SpectralTransform {
 public:
  ChebyshevFilter(const Pencil& pencil, Index degree, double cutoff, double upper_bound)
      : pencil_(pencil), degree_(degree), center_((upper_bound + cutoff) / 2), radius_((upper_bound - cutoff) / 2) {}

  void apply(ConstSpan x, Span out) override {
    const SparseMatrix* const sparse = pencil_.stiffness().matrix().sparse();
    const bool is_fused = sparse != nullptr && pencil_.field() == Field::real && pencil_.mass() == nullptr &&
                          std::ssize(x) == block_width * pencil_.size();
    current_.resize(x.size());
    previous_.resize(x.size());
    is_fused ? interleave_columns(x, current_) : linalg::copy(x, current_);
    for (Index d = 0; d < degree_; ++d) {
      const double factor = (d == 0 ? 1 : 2) / radius_;
      const std::array factors{-pencil_.sign() * factor, center_ * factor, d == 0 ? 0.0 : -1.0};
      if (is_fused) {
        multiply_sparse_block(*sparse, factors, current_, previous_);
      } else {
        pencil_.apply(current_, out, workspace_);
        linalg::axpby(factors[0], out, factors[2], d == 0 ? current_ : previous_, previous_);
        linalg::axpy(factors[1], current_, previous_);
      }
      current_.swap(previous_);
    }
    is_fused ? deinterleave_columns(current_, out) : linalg::copy(current_, out);
  }

  double compute_eigenvalue(double value) const override {
    return center_ - radius_ * std::cosh(std::acosh(std::max(value, 1.0)) / static_cast<double>(degree_));
  }

  double compute_residual_gain(double value) const override {
    return value > 1 ? (center_ + radius_ - compute_eigenvalue(value)) / (value - 1) : infinity;
  }

  Index degree() const override { return degree_; }

 private:
  const Pencil& pencil_;
  Index degree_;
  double center_;
  double radius_;
  Vector current_;
  Vector previous_;
  Pencil::Workspace workspace_;
};

class ShiftedInverse : public SpectralTransform {
 public:
  ShiftedInverse(const Pencil& pencil, ShiftedFactor& factor)
      : pencil_(pencil), factor_(factor), shift_(factor.shift()) {}

  void apply(ConstSpan x, Span out) override {
    const Index length = pencil_.column_length();
    const ConstSpan b = pencil_.apply_mass(x, workspace_);
    if (pencil_.field() == Field::real && std::ssize(x) > length) {
      rows_.resize(block_width * length);
      interleave_columns(b, rows_);
      factor_.solve(rows_, block_width);
      return deinterleave_columns(rows_, out);
    }
    linalg::copy(b, out);
    for (Index offset = 0; offset < std::ssize(x); offset += length) factor_.solve(out.subspan(offset, length));
  }

  double compute_eigenvalue(double value) const override { return value > 0 ? shift_ + 1 / value : infinity; }
  // If T x = value x + r, then the residual of T x / value in the pencil is -r / value^2.
  double compute_residual_gain(double value) const override { return value > 0 ? 1 / (value * value) : infinity; }
  bool is_inverse() const override { return true; }

 private:
  const Pencil& pencil_;
  ShiftedFactor& factor_;
  double shift_;
  Vector rows_;
  Pencil::Workspace workspace_;
};

}  // namespace

std::unique_ptr<SpectralTransform> make_negation(const Pencil& pencil) { return std::make_unique<Negation>(pencil); }

std::unique_ptr<SpectralTransform> make_chebyshev_filter(const Pencil& pencil, Index degree, double cutoff,
                                                         double upper_bound) {
  return std::make_unique<ChebyshevFilter>(pencil, degree, cutoff, upper_bound);
}

std::unique_ptr<SpectralTransform> make_shifted_inverse(const Pencil& pencil, ShiftedFactor& factor) {
  return std::make_unique<ShiftedInverse>(pencil, factor);
}

}  // namespace ridable::spectral
