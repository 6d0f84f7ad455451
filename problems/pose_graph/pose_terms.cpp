// The residuals are expressed in the frame of the edge's source. The problem's cost is half their squared norm, so the
// weights are doubled. For the error E = R_ij' R_i' R_j, |R_j - R_i R_ij|^2 is 2 |E e_1 - e_1|^2 in 2-D, and 8 |v|^2 in
// 3-D, where v is the vector part of E's quaternion.
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/manifolds/lie_groups.hpp>
#include <ridable/problems/pose_graph/pose_terms.hpp>

#include <numbers>

namespace ridable {
namespace {

Eigen::Matrix3d make_cross_product_matrix(const Eigen::Vector3d& v) {
  return Eigen::Matrix3d{{0, -v.z(), v.y()}, {v.z(), 0, -v.x()}, {-v.y(), v.x(), 0}};
}

class PlanarEdgeResidual {
 public:
  explicit PlanarEdgeResidual(const NodeEdge& edge)
      : inverse_rotation_(edge.rotation.topLeftCorner<2, 2>().transpose()),
        source_offset_(edge.source_offset.head<2>()),
        target_offset_(edge.target_offset.head<2>()),
        rotation_scale_(std::sqrt(4 * edge.rotation_weight)),
        translation_scale_(std::sqrt(2 * edge.translation_weight)) {}

  auto operator()(const SE2& source, const SE2& target) const {
    const auto turn_left = [](const Eigen::Vector2d& v) { return Eigen::Vector2d(-v.y(), v.x()); };
    const Eigen::Matrix2d inverse_source = source.rotation().matrix().transpose();
    const Eigen::Matrix2d rotation = inverse_source * target.rotation().matrix();
    const Eigen::Vector2d offset = rotation * target_offset_;
    const Eigen::Vector2d position = inverse_source * (target.translation() - source.translation()) + offset;
    const Eigen::Vector2d error = inverse_rotation_ * rotation.col(0);

    Eigen::Vector4d residual;
    residual << translation_scale_ * (position - source_offset_), rotation_scale_ * (error - Eigen::Vector2d::UnitX());
    Eigen::Matrix<double, 4, 6> jacobian = Eigen::Matrix<double, 4, 6>::Zero();
    jacobian(0, 0) = jacobian(1, 1) = -translation_scale_;
    jacobian.block<2, 1>(0, 2) = -translation_scale_ * turn_left(position);
    jacobian.block<2, 2>(0, 3) = translation_scale_ * rotation;
    jacobian.block<2, 1>(0, 5) = translation_scale_ * turn_left(offset);
    jacobian.block<2, 1>(2, 2) = -rotation_scale_ * turn_left(error);
    jacobian.block<2, 1>(2, 5) = rotation_scale_ * turn_left(error);
    return std::pair(residual, jacobian);
  }

 private:
  Eigen::Matrix2d inverse_rotation_;
  Eigen::Vector2d source_offset_;
  Eigen::Vector2d target_offset_;
  double rotation_scale_;
  double translation_scale_;
};

class SpatialEdgeResidual {
 public:
  explicit SpatialEdgeResidual(const NodeEdge& edge)
      : inverse_rotation_(Eigen::Quaterniond(edge.rotation).normalized().conjugate()),
        source_offset_(edge.source_offset),
        target_offset_(edge.target_offset),
        rotation_scale_(std::sqrt(16 * edge.rotation_weight)),
        translation_scale_(std::sqrt(2 * edge.translation_weight)) {}

  auto operator()(const SE3& source, const SE3& target) const {
    const Eigen::Quaterniond inverse_source = source.rotation().quaternion().conjugate();
    const Eigen::Quaterniond quaternion = inverse_source * target.rotation().quaternion();
    const Eigen::Matrix3d rotation = quaternion.toRotationMatrix();
    const Eigen::Vector3d position =
        inverse_source * Eigen::Vector3d(target.translation() - source.translation()) + rotation * target_offset_;
    const Eigen::Quaterniond error = inverse_rotation_ * quaternion;

    Eigen::Vector<double, 6> residual;
    residual << translation_scale_ * (position - source_offset_), rotation_scale_ * error.vec();
    const Eigen::Matrix3d error_jacobian =
        rotation_scale_ / 2 * (error.w() * Eigen::Matrix3d::Identity() + make_cross_product_matrix(error.vec()));
    Eigen::Matrix<double, 6, 12> jacobian = Eigen::Matrix<double, 6, 12>::Zero();
    jacobian.block<3, 3>(0, 0).diagonal().setConstant(-translation_scale_);
    jacobian.block<3, 3>(0, 3) = translation_scale_ * make_cross_product_matrix(position);
    jacobian.block<3, 3>(0, 6) = translation_scale_ * rotation;
    jacobian.block<3, 3>(0, 9) = -translation_scale_ * rotation * make_cross_product_matrix(target_offset_);
    jacobian.block<3, 3>(3, 3) = -error_jacobian * rotation.transpose();
    jacobian.block<3, 3>(3, 9) = error_jacobian;
    return std::pair(residual, jacobian);
  }

 private:
  Eigen::Quaterniond inverse_rotation_;
  Eigen::Vector3d source_offset_;
  Eigen::Vector3d target_offset_;
  double rotation_scale_;
  double translation_scale_;
};

SE2 unpack_pose(const double* x, std::type_identity<SE2> /*group*/) {
  return {SO2(std::atan2(x[1], x[0])), Eigen::Vector2d(x + 2)};
}

SE3 unpack_pose(const double* x, std::type_identity<SE3> /*group*/) {
  return {SO3(Eigen::Quaterniond(x)), Eigen::Vector3d(x + 4)};
}

Index get_pose_coordinate_count(Index dimension) { return dimension == 2 ? 4 : 7; }

template <class Group, class Residual>
void add_pose_terms(LeastSquaresProblem& problem, const NodeGraph& graph, const Array& point, const Loss& loss) {
  std::vector<Group> values;
  values.reserve(graph.node_count);
  for (Index k = 0; k < point.size(); k += get_pose_coordinate_count(graph.dimension)) {
    values.push_back(unpack_pose(&point.values()[k], std::type_identity<Group>()));
  }
  const auto nodes = problem.add_variables(values);
  problem.set_constant(nodes[0]);
  for (const NodeEdge& edge : graph.edges) {
    const TermOptions options{.loss = edge.is_loop_closure() ? loss : Loss()};
    if (edge.source != edge.target) {
      problem.add_residual(Residual(edge), options, nodes[edge.source], nodes[edge.target]);
    } else {
      const double norm = Residual(edge)(values[0], values[0]).first.norm();
      problem.add_residual([norm](const auto& /*frame*/) { return norm; }, options, nodes[0]);
    }
  }
}

}  // namespace

std::shared_ptr<LeastSquaresProblem> make_pose_problem(const NodeGraph& graph, const NodePoses& initial_poses,
                                                       PoseGraphOptimization::LossKind loss_kind, double loss_scale) {
  using enum PoseGraphOptimization::LossKind;
  const double scale = std::numbers::sqrt2 * loss_scale;
  Loss loss;
  if (loss_kind == huber) loss = HuberLoss(scale);
  if (loss_kind == cauchy) loss = CauchyLoss(scale);
  if (loss_kind == tukey) loss = TukeyLoss(scale);
  auto problem = std::make_shared<LeastSquaresProblem>();
  const auto add_terms =
      graph.dimension == 2 ? add_pose_terms<SE2, PlanarEdgeResidual> : add_pose_terms<SE3, SpatialEdgeResidual>;
  add_terms(*problem, graph, pack_pose_point(initial_poses), loss);
  return problem;
}

Array pack_pose_point(const NodePoses& poses) {
  const Index d = poses.rank;
  const Index node_count = std::ssize(poses.translations) / d;
  Array point({node_count * get_pose_coordinate_count(d)});
  auto rows = as_row_matrix(point.values(), node_count, get_pose_coordinate_count(d));
  linalg::parallel_for_each(node_count, 64, [&](Index node) {
    rows.row(node).tail(d) = as_vector(poses.translations).segment(node * d, d);
    const double* rotation = &poses.rotations[node * d * d];
    if (d == 2) {
      rows.row(node).head<2>() = Eigen::Vector2d(rotation);
    } else {
      rows.row(node).head<4>() = Eigen::Quaterniond(Eigen::Matrix3d(rotation)).coeffs();
    }
  });
  return point;
}

NodePoses unpack_pose_point(ConstSpan point, Index dimension) {
  const Index stride = get_pose_coordinate_count(dimension);
  const Index node_count = std::ssize(point) / stride;
  NodePoses poses{dimension, Vector(node_count * dimension * dimension), Vector(node_count * dimension)};
  linalg::parallel_for_each(node_count, 32, [&](Index node) {
    const double* const x = &point[node * stride];
    if (dimension == 2) {
      Eigen::Vector4d::Map(&poses.rotations[4 * node]) = Eigen::Vector4d(x[0], x[1], -x[1], x[0]);
    } else {
      Eigen::Matrix3d::Map(&poses.rotations[9 * node]) = Eigen::Quaterniond(x).toRotationMatrix();
    }
    std::copy_n(x + stride - dimension, dimension, &poses.translations[node * dimension]);
  });
  return poses;
}

}  // namespace ridable
