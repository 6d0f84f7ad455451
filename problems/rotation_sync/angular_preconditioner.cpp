#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/problems/rotation_sync/angular_preconditioner.hpp>

namespace ridable {
namespace {

template <int D>
class AngularPreconditioner : public Preconditioner {
 public:
  AngularPreconditioner(Index pose_count, LaplacianFactor& factor)
      : pose_count_(pose_count), factor_(factor), velocities_(pose_count * velocity_size) {}

  bool ready() const override { return factor_.is_factored(); }

  // A tangent is V_i = Omega_i R_i with Omega_i skew-symmetric, and velocities_ stores its strict lower triangle.
  void apply(ConstSpan x, ConstSpan v, Span out) override {
    linalg::parallel_for_each(pose_count_, 4 * D * D, [&](Index i) {
      const auto tangent = Block::Map(&v[i * D * D]);
      const auto rotation = Block::Map(&x[i * D * D]);
      for_each_velocity(i, [&](double& velocity, int a, int b) {
        velocity = (tangent.row(a).dot(rotation.row(b)) - tangent.row(b).dot(rotation.row(a))) / 2;
      });
    });
    factor_.solve(velocities_, velocity_size);
    linalg::parallel_for_each(pose_count_, 4 * D * D, [&](Index i) {
      const Block rotation = Block::Map(&x[i * D * D]);
      Block tangent = Block::Zero();
      for_each_velocity(i, [&](double velocity, int a, int b) {
        tangent.row(a) += velocity * rotation.row(b);
        tangent.row(b) -= velocity * rotation.row(a);
      });
      Block::Map(&out[i * D * D]) = tangent;
    });
  }

 private:
  using Block = Eigen::Matrix<double, D, D>;
  static constexpr Index velocity_size = D * (D - 1) / 2;

  void for_each_velocity(Index pose, const auto& visit) {
    double* velocity = &velocities_[pose * velocity_size];
    for (int a = 1; a < D; ++a) {
      for (int b = 0; b < a; ++b) visit(*velocity++, a, b);
    }
  }

  Index pose_count_;
  LaplacianFactor& factor_;
  Vector velocities_;
};

}  // namespace

std::unique_ptr<Preconditioner> make_angular_preconditioner(const RotationMeasurements& measurements,
                                                            LaplacianFactor& scalar_factor) {
  if (measurements.dimension() == 2)
    return std::make_unique<AngularPreconditioner<2>>(measurements.pose_count(), scalar_factor);
  return std::make_unique<AngularPreconditioner<3>>(measurements.pose_count(), scalar_factor);
}

}  // namespace ridable
