#include <ridable/framework/autodiff/dual.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/lie_groups.hpp>

namespace ridable {
namespace {

template <class Group>
struct GroupLayout {
  static constexpr int point_size = Group::Coordinates::RowsAtCompileTime;
  static constexpr int rotation_size = Group::space_dimension == 2 ? 2 : 4;
  static constexpr bool has_translation = point_size > rotation_size;
  using Tangent = Eigen::Vector<double, Group::dimension>;

  static auto get_coordinates(auto x, Index i) { return Group::Coordinates::Map(&x[i * point_size]); }
  static auto get_tangent(auto v, Index i) { return Tangent::Map(&v[i * Group::dimension]); }
  static Group get_element(ConstSpan x, Index i) { return Group::from_coordinates(get_coordinates(x, i)); }
  static Tangent compute_log(const Group& x) { return log(x); }
};

// The exponential is the group's. For rigid motions that is not the metric's, but that of a symmetric connection
// (Cartan and Schouten, 1926). It follows a rotation about any center exactly, so distance from the origin does no
// harm.
template <class Group>
class GroupTangentSpace : public TangentSpace, GroupLayout<Group> {
 public:
  explicit GroupTangentSpace(Index count) : count_(count) {}

  void project(Span /*v*/) override {}

  void retract(ConstSpan v, double t, Span out) override {
    for_each_element(128, [&](Index i) {
      auto x = (get_element(point(), i) * Group::exp(t * get_tangent(v, i))).coordinates().eval();
      auto rotation = x.template head<GroupLayout<Group>::rotation_size>();
      rotation *= (3 - rotation.squaredNorm()) / 2;  // a Newton step removes the drift of the norm
      get_coordinates(out, i) = x;
    });
  }

  ConstSpan embed(ConstSpan v) override {
    velocity_.resize(point().size());
    for_each_element(32, [&](Index i) { get_coordinates(Span(velocity_), i) = get_embedding(i) * get_tangent(v, i); });
    return velocity_;
  }

  void gradient(ConstSpan g, Span out) override {
    for_each_element(32, [&](Index i) { get_tangent(out, i) = get_embedding(i).transpose() * get_coordinates(g, i); });
  }

  void invert_embedding(ConstSpan w, Span out) override {
    for_each_element(32, [&](Index i) { get_tangent(out, i) = get_dual_basis(i).transpose() * get_coordinates(w, i); });
  }

  void invert_gradient(ConstSpan v, Span out) override {
    for_each_element(32, [&](Index i) { get_coordinates(out, i) = get_dual_basis(i) * get_tangent(v, i); });
  }

  // Adds the Hessian of v -> <g, x exp(v)>.
  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    using Scalar = autodiff::Dual<Group::dimension, 2>;
    Eigen::Vector<Scalar, Group::dimension> variables;
    for (int k = 0; k < Group::dimension; ++k) variables[k] = Scalar::make_variable(0, k);
    const auto perturbation = Group::template Rebind<Scalar>::exp(variables);
    gradient(h, out);
    for_each_element(512, [&](Index i) {
      const Scalar value =
          (get_element(point(), i) * perturbation).coordinates().cwiseProduct(get_coordinates(g, i)).sum();
      const auto get_entry = [&](Index j, Index k) {
        return value.get_derivative(static_cast<int>(j), static_cast<int>(k));
      };
      get_tangent(out, i) +=
          Eigen::Matrix<double, Group::dimension, Group::dimension>::NullaryExpr(get_entry) * get_tangent(v, i);
    });
  }

  void exp(ConstSpan v, double t, Span out) override { retract(v, t, out); }

  void log(ConstSpan y, Span out) override {
    for_each_element(128, [&](Index i) {
      get_tangent(out, i) = compute_log(get_element(point(), i).inverse() * get_element(y, i));
    });
  }

  std::optional<double> extent() const override {
    return GroupLayout<Group>::has_translation ? std::optional(linalg::norm(point())) : std::nullopt;
  }

 private:
  using GroupLayout<Group>::compute_log;
  using GroupLayout<Group>::get_coordinates;
  using GroupLayout<Group>::get_element;
  using GroupLayout<Group>::get_tangent;

  void for_each_element(Index work_per_element, const auto& visit) const {
    linalg::parallel_for_each(count_, work_per_element, visit);
  }

  auto get_embedding(Index i) const { return get_element(point(), i).compute_embedding(); }

  // The embedding's columns are orthogonal.
  auto get_dual_basis(Index i) const {
    const auto embedding = get_embedding(i);
    return (embedding * embedding.colwise().squaredNorm().cwiseInverse().asDiagonal()).eval();
  }

  Index count_;
  Vector velocity_;
};

template <class Group>
class GroupManifold : public Manifold, GroupLayout<Group> {
 public:
  explicit GroupManifold(Index count)
      : Manifold({.layout = {.rows = GroupLayout<Group>::point_size, .copies = count},
                  .dimension = count * Group::dimension,
                  .length_scale = std::sqrt(count * Group::dimension),
                  .tangent_size = count * Group::dimension}) {}

  std::string name() const override {
    return fmt::format("S{}{}({})", GroupLayout<Group>::has_translation ? 'E' : 'O', Group::space_dimension,
                       layout().copies);
  }

  std::unique_ptr<TangentSpace> make_tangent_space() const override {
    return std::make_unique<GroupTangentSpace<Group>>(layout().copies);
  }

  void random_point(Random& random, Span out) const override {
    random.fill_normal(out);
    normalize(out);
  }

  void normalize(Span x) const override {
    for (Index i = 0; i < layout().copies; ++i) get_rotation(x, i) /= get_rotation(x, i).norm();
  }

  double constraint_error(ConstSpan x) const override {
    double error = linalg::all_finite(x) ? 0 : not_a_number;
    for (Index i = 0; i < layout().copies; ++i) error = std::max(error, std::abs(get_rotation(x, i).norm() - 1));
    return error;
  }

 private:
  using GroupLayout<Group>::rotation_size;

  static auto get_rotation(auto x, Index i) {
    return Eigen::Vector<double, rotation_size>::Map(&x[i * GroupLayout<Group>::point_size]);
  }
};

}  // namespace

void lie::require_rotation_matrix(ConstSpan matrix) {
  const Index n = matrix.size() == 4 ? 2 : 3;
  Eigen::Matrix3d padded = Eigen::Matrix3d::Identity();
  padded.topLeftCorner(n, n) = as_matrix(matrix, n, n);
  const double error = (padded.transpose() * padded - Eigen::Matrix3d::Identity()).norm();
  require(error <= 1e-3 && padded.determinant() > 0,
          "expected a rotation matrix, got one with determinant {:.3g} and |R'R - I| = {:.3g}", padded.determinant(),
          error);
}

std::shared_ptr<const Manifold> make_group_manifold(int space_dimension, bool has_translation, Index count) {
  require(space_dimension == 2 || space_dimension == 3, "space_dimension must be 2 or 3, got {}", space_dimension);
  if (space_dimension == 2) {
    if (has_translation) return std::make_shared<GroupManifold<SE2>>(count);
    return std::make_shared<GroupManifold<SO2>>(count);
  }
  if (has_translation) return std::make_shared<GroupManifold<SE3>>(count);
  return std::make_shared<GroupManifold<SO3>>(count);
}

}  // namespace ridable
