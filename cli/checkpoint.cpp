#include "checkpoint.hpp"

#include <ridable/framework/base/error.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/penalty.hpp>
#include <ridable/framework/run.hpp>

#include "console.hpp"

namespace ridable::cli {

void Checkpoint::save_if_due(LazyPoint point) {
  if (save_timer_.elapsed_seconds() < interval_seconds_) return;
  try {
    save_if_better(point);
  } catch (const InputError& error) {
    // A failed write, such as on a temporarily full disk, must not abort the solve.
    if (!std::exchange(has_reported_error_, true)) print_error(error.what());
  }
  save_timer_ = {};
}

// Later stages of a job may use another point size or cost function, so the cost is re-evaluated on the problem that
// `--start` would select for `point`. With constraints, costs are not comparable and the latest point is saved.
void Checkpoint::save_if_better(ConstSpan point) {
  const std::shared_ptr<const Problem> problem = job_.find_problem_by_point_size(std::ssize(point));
  if (!problem) return;
  if (is_distributed_) return io::write_array(file_, problem->manifold().layout().to_array(point));
  const std::unique_ptr<Evaluator> evaluator = problem->make_evaluator();
  evaluator->move_to(point);
  const double cost = evaluator->cost() + (problem->penalty() != nullptr ? problem->penalty()->value(point) : 0);
  if (!(cost < saved_cost_) && problem->constraints() == nullptr) return;
  io::write_array(file_, problem->manifold().layout().to_array(point));
  saved_cost_ = cost;
}

}  // namespace ridable::cli
