// Solves a relaxation whose rows have one complex or two real entries. The output needs that rank, so this staircase
// solves once at a higher rank and projects the solution back.
#pragma once

#include <ridable/problems/common/riemannian_staircase.hpp>
#include <ridable/problems/unit_diagonal/certificate.hpp>
#include <ridable/problems/unit_diagonal/relaxation.hpp>
#include <ridable/problems/unit_diagonal/spanning_forest.hpp>

#include <optional>

namespace ridable {

struct SynchronizationSolution {
  Result result;
  Array output;            ///< phases or signs; the first is 1
  bool is_proved = false;  ///< whether a proved bound shows that `output` is optimal
};

class SynchronizationStaircase : public RiemannianStaircase {
 public:
  /// `relaxation`, `solver` and `options` must outlive this object. Without a term u u', the factor of C must be -1.
  SynchronizationStaircase(const Relaxation& relaxation, const Solver& solver, const RunOptions& options,
                           bool require_proof);

  const Result& get_result() const { return result_; }
  bool is_output_proved() const { return is_output_proved_; }

  /// Returns the phases or signs for the current point.
  Array compute_output();

  /// Returns a low-accuracy solution of `relaxation` from a random start. The callback receives the current point.
  Vector solve_auxiliary_problem(const Relaxation& relaxation);

 private:
  void minimize(RunOptions options) override;
  bool is_critical_point() const override { return result_.succeeded(); }
  bool check_duality_gap() override;
  Array find_escape_point() override;
  void conclude_without_certificate() override;

  Result solve_stage(const Relaxation& relaxation, const RunOptions& options);
  Result solve_and_align_phases(const RunOptions& options);
  Array find_consistent_start() const;
  std::optional<Vector> search_spanning_forest(ConstSpan z, bool is_critical_point);
  const Vector& round_to_signs();
  bool has_lower_cost(const Result& candidate) const;

  const Relaxation& relaxation_;
  const CostMatrix& c_;
  bool require_proof_;
  Certificate certificate_;
  bool may_be_weakly_coupled_;
  std::optional<SpanningForest> forest_;  // built on first use
  Vector signs_;                          // the rounding of result_, or empty
  bool has_lifted_ = false;
  bool is_point_new_ = true;  // false if check_duality_gap() has already failed at this cost
  bool is_output_proved_ = false;
};

}  // namespace ridable
