// For whitened samples x and an orthogonal U, with m_i = mean log cosh(u_i'x) and g its value for a Gaussian,
//
//   f(U) = sum_i s_i (m_i - g) = -sum_i |m_i - g|,     s_i = sign(g - m_i).
//
// s_i is +1 for a super-Gaussian source and -1 for a sub-Gaussian one. f is nonsmooth only where a sign changes, which
// is never at a local minimum. Contrast: Hyvarinen, "Fast and Robust Fixed-Point Algorithms for Independent Component
// Analysis", 1999. Preconditioner: Ablin, Cardoso and Gramfort, "Faster ICA under Orthogonal Constraint", 2018.
#pragma once

#include <ridable/framework/distribute.hpp>
#include <ridable/framework/linalg/precision.hpp>
#include <ridable/framework/problem.hpp>
#include <ridable/manifolds/stiefel.hpp>
#include <ridable/problems/ica/whitening.hpp>

namespace ridable {

constexpr double gaussian_log_cosh = 0.374567207;  ///< E[log cosh y] for y ~ N(0, 1)

class RIDABLE_API LogCoshContrast : public ProblemOn<Stiefel>, public DistributedCost {
 public:
  /// With `shared`, every s_i is the sign of sum_i (g - m_i).
  enum class SignMode { per_source, shared };

  /// Precision::single gives about seven significant digits at twice the speed.
  /// Throws InputError if signals.rank() > 512, because the Hessian takes O(n^3) memory.
  explicit LogCoshContrast(const WhitenedSignals& signals, Precision precision = Precision::full,
                           SignMode sign_mode = SignMode::per_source);

  std::unique_ptr<Evaluator> make_evaluator() const override;
  std::unique_ptr<Preconditioner> make_preconditioner() const override;
  double distance(ConstSpan x, ConstSpan y) const override;
  std::string preferred_solver() const override { return "lbfgs"; }

  CostPartition get_partition() const override;
  std::unique_ptr<Evaluator> make_local_evaluator() const override { return make_evaluator(); }

 private:
  WhitenedSignals signals_;
  Precision precision_;
  SignMode sign_mode_;
};

}  // namespace ridable
