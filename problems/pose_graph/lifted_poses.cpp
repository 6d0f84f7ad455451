#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/common/horizontal_projection.hpp>
#include <ridable/problems/pose_graph/lifted_poses.hpp>

namespace ridable {
namespace {

class LiftedPoseEvaluator : public Evaluator {
 public:
  LiftedPoseEvaluator(PoseQuadratic& quadratic, Index rank)
      : quadratic_(quadratic), poses_{rank}, horizontal_projection_(rank) {}

  void move_to(ConstSpan x) override {
    x_ = x;
    const PoseQuadratic::Evaluation& evaluation = evaluate(x);
    cost_ = evaluation.cost;
    half_gradient_ = evaluation.product.rotations;
    horizontal_projection_.invalidate_cache();
  }

  double cost() override { return cost_; }
  void gradient(Span out) override { linalg::scale(2, half_gradient_, out); }
  void hessian(ConstSpan v, Span out) override { linalg::scale(2, evaluate(v).product.rotations, out); }

  void remove_symmetries(Span v) override {
    const Index row_count = std::ssize(v) / poses_.rank;
    horizontal_projection_.project(as_row_matrix(x_, row_count, poses_.rank), as_row_matrix(v, row_count, poses_.rank));
  }

 private:
  const PoseQuadratic::Evaluation& evaluate(ConstSpan x) {
    poses_.rotations.assign(x.begin(), x.end());
    poses_.translations.clear();
    quadratic_.optimize_translations(poses_);
    return quadratic_.evaluate(poses_);
  }

  PoseQuadratic& quadratic_;
  NodePoses poses_;
  ConstSpan x_;
  double cost_ = 0;
  Vector half_gradient_;
  HorizontalProjection horizontal_projection_;
};

class SchurComplementPreconditioner : public Preconditioner {
 public:
  SchurComplementPreconditioner(PoseCertificate& certificate, Index rank)
      : certificate_(certificate), rank_(rank), is_factored_(certificate.factor_cost_matrix()) {}

  bool ready() const override { return is_factored_; }

  void apply(ConstSpan /*x*/, ConstSpan v, Span out) override {
    linalg::scale(0.5, v, out);
    certificate_.solve(out, rank_);
  }

 private:
  PoseCertificate& certificate_;
  Index rank_;
  bool is_factored_;
};

}  // namespace

LiftedPoses::LiftedPoses(PoseQuadratic& quadratic, PoseCertificate* certificate, Index rank)
    : ProblemOn({quadratic.get_graph().node_count, rank, quadratic.get_graph().dimension}),
      quadratic_(quadratic),
      certificate_(certificate),
      rank_(rank) {}

std::unique_ptr<Evaluator> LiftedPoses::make_evaluator() const {
  return std::make_unique<LiftedPoseEvaluator>(quadratic_, rank_);
}

std::unique_ptr<Preconditioner> LiftedPoses::make_preconditioner() const {
  return certificate_ == nullptr ? nullptr : std::make_unique<SchurComplementPreconditioner>(*certificate_, rank_);
}

// Backtracks from a column whose largest entry is 1.
Array LiftedPoses::append_column(const NodePoses& poses, ConstSpan column) const {
  LiftedPoseEvaluator evaluator(quadratic_, rank_);
  Vector x(manifold().point_size());
  const auto compute_cost = [&](double step) {
    as_row_matrix(x, std::ssize(column), rank_) << as_row_matrix(poses.rotations, std::ssize(column), poses.rank),
        step / as_vector(column).lpNorm<Eigen::Infinity>() * as_vector(column);
    manifold().normalize(x);
    evaluator.move_to(x);
    return evaluator.cost();
  };
  const double initial_cost = compute_cost(0);
  for (int exponent = 0; exponent < 14; ++exponent) {
    if (compute_cost(std::ldexp(1, -exponent)) < initial_cost) return manifold().layout().to_array(x);
  }
  return {};
}

}  // namespace ridable
