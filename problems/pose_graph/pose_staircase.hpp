// Refines poses with the user's solver and certifies them. If that fails, solves the relaxation at a higher rank,
// rounds its solution, and repeats.
#pragma once

#include <ridable/problems/common/riemannian_staircase.hpp>
#include <ridable/problems/pose_graph/pose_certificate.hpp>
#include <ridable/problems/pose_graph/pose_graph.hpp>

namespace ridable {

class PoseStaircase : public RiemannianStaircase {
 public:
  /// `problem` is from make_pose_problem(). All arguments must outlive this object.
  PoseStaircase(const NodeGraph& graph, const Problem& problem, const PoseGraphOptimization::Options& job_options,
                const Solver& solver, const RunOptions& options);

  double get_lower_bound() const { return bound_; }
  bool is_proved() const { return is_proved_; }

 private:
  void minimize(RunOptions options) override;
  bool check_duality_gap() override;
  Array find_escape_point() override;
  void conclude_without_certificate() override;

  Result solve_relaxation(RunOptions options);
  /// Returns null if its factorization is over budget.
  PoseCertificate* get_certificate();

  const Solver& solver_;
  const NodeGraph& graph_;
  const Problem& problem_;
  const PoseGraphOptimization::Options& job_options_;
  double negligible_cost_;
  PoseQuadratic quadratic_{graph_};
  std::optional<PoseCertificate> certificate_;
  NodePoses latest_point_{graph_.dimension};  // of the relaxation, once the rank exceeds d
  double relaxation_cost_ = infinity;
  double bound_ = 0;
  bool is_proved_ = false;
};

}  // namespace ridable
