#include <ridable/framework/driver/run_state.hpp>
#include <ridable/framework/linalg/vector.hpp>

namespace ridable {
namespace {

// At this interval, the cost is evaluated for 6% of the steps.
constexpr int max_estimate_count = 16;

}  // namespace

void CostWatchdog::accept_estimate(double decrease, double length) {
  if (estimate_count_++ == 0) {
    if (checkpoint_.empty()) checkpoint_ = run_.allocate(run_.manifold().point_size());
    linalg::copy(run_.current().point(), checkpoint_);
    checkpoint_cost_ = run_.current().cost();
    max_estimated_length_ = 0;
  }
  max_estimated_length_ = std::max(max_estimated_length_, length);
  run_.trial().assume_cost(run_.current().cost() - decrease);
  run_.accept();
  // An estimate has an error in proportion to the whole decrease, so it has no digits left once the cost has vanished.
  if (estimate_count_ < interval_ &&
      std::abs(run_.current().cost()) > (checkpoint_cost_ - run_.current().cost()) / 1024)
    return;
  interval_ = std::min(2 * interval_, max_estimate_count);
  confirm();
}

void CostWatchdog::record_accuracy(double decrease, double estimate, double length) {
  if (!std::isfinite(decrease) || !run_.current().evaluator().has_separate_cost() ||
      run_.differences().replaces_gradient || !run_.problem().is_smooth()) {
    disable();
  } else if (std::abs(decrease - estimate) <= estimate / 4 + run_.scales().cost_noise) {
    max_length_ = std::max(max_length_, 2 * length);
  } else {
    max_length_ = std::min(max_length_, length / 2);
    interval_ = 2;
  }
}

bool CostWatchdog::confirm() {
  if (std::exchange(estimate_count_, 0) == 0) return false;
  Iterate& current = run_.current();
  const double estimate = checkpoint_cost_ - current.cost();
  current.assume_cost(std::nullopt);
  const double decrease = std::isfinite(current.cost()) ? checkpoint_cost_ - current.cost() : -infinity;
  record_accuracy(decrease, estimate, max_estimated_length_);
  if (decrease < -run_.scales().cost_noise) {
    current.move_to(checkpoint_);
    current.assume_cost(checkpoint_cost_);
    max_length_ = 0;
    has_reverted = true;
  }
  return true;
}

}  // namespace ridable
