// The regularized fit of L R' to the observed entries of M. With S = L R' - M on those entries and 0 elsewhere,
//   f = |S|^2 / 2 + the FactorPenalty
#pragma once

#include <ridable/framework/problem.hpp>
#include <ridable/problems/completion/factor_penalty.hpp>
#include <ridable/problems/completion/factor_space.hpp>

#include <memory>
#include <optional>

namespace ridable {

class RegularizedFit : public ProblemOn<FactorSpace> {
 public:
  RegularizedFit(std::shared_ptr<const ObservedEntries> observed_entries, const FactorModel& model);

  std::unique_ptr<Evaluator> make_evaluator() const override;

  /// The penalty refers to the basis of the model's factors, and a start in another basis can lead to a poor local
  /// minimum. Returns the projection of those factors onto the column spaces of `start`'s, unless `start` costs less.
  Array align_start(const Array& start) const;

 private:
  std::shared_ptr<const ObservedEntries> observed_entries_;
  Array model_factors_;
  std::optional<FactorPenalty> penalty_;  // empty for exact data
};

}  // namespace ridable
