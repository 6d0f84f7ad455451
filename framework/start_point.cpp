#include <ridable/framework/start_point.hpp>

#include <algorithm>

namespace ridable {

void StartPoint::concatenate_components() {
  Index size = 0;
  for (const StartPoint& component : components_) size += std::ssize(component.values());
  Array::operator=(Array({size}));
  for (auto next = values().begin(); const StartPoint& component : components_) {
    next = std::ranges::copy(component.values(), next).out;
  }
}

}  // namespace ridable
