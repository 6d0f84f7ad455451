#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/essential.hpp>

#include <Eigen/SVD>

namespace ridable {
namespace {

using Eigen::Matrix3d;

auto view_3_by_3(auto x) { return view_as<Matrix3d>(x.data(), 3, 3); }

// Returns NaN if `a` is not finite, or has rank below 2.
Matrix3d compute_nearest_essential_matrix(const Matrix3d& a) {
  const Eigen::JacobiSVD<Matrix3d> svd(a, Eigen::ComputeFullU | Eigen::ComputeFullV);
  if (svd.info() != Eigen::Success || svd.rank() < 2) return Matrix3d::Constant(not_a_number);
  return svd.matrixU().leftCols<2>() * svd.matrixV().leftCols<2>().transpose();
}

class EssentialTangentSpace : public TangentSpace {
 public:
  bool is_valid() override { return e_.allFinite(); }

  void project(Span v) override { view_3_by_3(v) = compute_projection(view_3_by_3(v)); }

  void retract(ConstSpan v, double t, Span out) override {
    view_3_by_3(out) = compute_nearest_essential_matrix(e_ + t * view_3_by_3(v));
  }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    const Matrix3d de = view_3_by_3(v);
    const Matrix3d z = view_3_by_3(g);
    const Matrix3d dp_z = (de * e_.transpose() + e_ * de.transpose()) * z;
    const Matrix3d z_dq = z * (de.transpose() * e_ + e_.transpose() * de);
    view_3_by_3(out) = compute_projection(view_3_by_3(h) + z_dq + dp_z - 1.5 * (dp_z * q_ + p_ * z_dq) -
                                          0.5 * (de * z.transpose() * e_ + e_ * z.transpose() * de));
  }

 private:
  void prepare() override {
    e_ = view_3_by_3(point());
    p_ = e_ * e_.transpose();
    q_ = e_.transpose() * e_;
  }

  Matrix3d compute_projection(const Matrix3d& z) const {
    const Matrix3d z_q = z * q_;
    return z_q + p_ * (z - 1.5 * z_q) - 0.5 * e_ * z.transpose() * e_;
  }

  Matrix3d e_, p_, q_;
};

}  // namespace

std::unique_ptr<TangentSpace> Essential::make_tangent_space() const {
  return std::make_unique<EssentialTangentSpace>();
}

void Essential::random_point(Random& random, Span out) const {
  random.fill_normal(out);
  normalize(out);
}

void Essential::normalize(Span x) const { view(x) = compute_nearest_essential_matrix(view(x)); }

double Essential::constraint_error(ConstSpan x) const {
  return (view(x) - compute_nearest_essential_matrix(view(x))).norm();
}

}  // namespace ridable
