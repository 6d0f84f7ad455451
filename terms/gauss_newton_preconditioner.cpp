#include <ridable/framework/driver/quadratic_model.hpp>
#include <ridable/framework/gauss_newton_model.hpp>
#include <ridable/framework/linalg/sparse/block_solver.hpp>
#include <ridable/terms/gauss_newton_preconditioner.hpp>

namespace ridable {
namespace {

class GaussNewtonPreconditioner : public Preconditioner {
 public:
  explicit GaussNewtonPreconditioner(Index dimension) : coefficients_(dimension) {}

  // Refactors at doubling intervals.
  bool adapt(Iterate& iterate, Index product_count) override {
    iterate_ = &iterate;
    if (product_count < next_product_count_) return false;
    next_product_count_ = 2 * product_count + 8;
    solver_.set_matrix(iterate.evaluator().gauss_newton_model()->compute_matrix());
    const Eigen::ArrayXd diagonal = as_vector(solver_.get_diagonal()).cwiseAbs();
    const double mean = diagonal.mean();
    is_factored_ = false;
    // The least shift keeps the error of a differenced Hessian product from dominating along a free gauge.
    for (double damping = std::sqrt(epsilon); !is_factored_ && mean > 0 && damping < 1e3; damping *= 16) {
      const Eigen::ArrayXd shifts = damping * (diagonal > 0).select(diagonal, mean);
      is_factored_ = solver_.factor(as_span(shifts));
    }
    return true;
  }

  bool ready() const override { return is_factored_; }

  void apply(ConstSpan /*x*/, ConstSpan v, Span out) override {
    GaussNewtonModel& model = *iterate_->evaluator().gauss_newton_model();
    model.convert_to_coefficients(iterate_->space(), v, coefficients_);
    solver_.precondition(coefficients_);
    model.convert_to_tangent(iterate_->space(), coefficients_, out);
  }

 private:
  Iterate* iterate_ = nullptr;
  linalg::BlockSolver solver_;
  Vector coefficients_;
  Index next_product_count_ = 0;
  bool is_factored_ = false;
};

}  // namespace

std::unique_ptr<Preconditioner> make_gauss_newton_preconditioner(const Manifold& manifold) {
  if (manifold.dimension() <= max_default_dense_size) return nullptr;
  return std::make_unique<GaussNewtonPreconditioner>(manifold.dimension());
}

}  // namespace ridable
