#include <ridable/framework/abilities.hpp>
#include <ridable/framework/base/error.hpp>

#include <ranges>

namespace ridable {

double MiniBatches::batch_cost(ConstSpan /*x*/, std::span<const Index> /*batch*/) {
  throw Unsupported("this problem does not implement the cost of a mini-batch");
}

void MiniBatches::batch_hessian(ConstSpan /*x*/, ConstSpan /*v*/, std::span<const Index> /*batch*/, Span /*out*/) {
  throw Unsupported("this problem does not implement the Hessian of a mini-batch");
}

std::span<const Index> MiniBatches::list_all_terms() {
  if (all_terms_.empty()) all_terms_.assign_range(std::views::iota(Index{0}, terms()));
  return all_terms_;
}

}  // namespace ridable
