#pragma once

#include <ridable/framework/linalg/array.hpp>

#include <tuple>
#include <vector>

namespace ridable {

/// An initial point in any form that Result::point() returns, or as an Array. For a tuple, the base class holds the
/// values of all components in one vector.
class RIDABLE_API StartPoint : public Array {
 public:
  StartPoint() = default;
  StartPoint(Array array) : Array(std::move(array)) {}

  template <class Derived>
  StartPoint(const Eigen::MatrixBase<Derived>& matrix) : Array(matrix) {}

  template <class... Components>
  StartPoint(const std::tuple<Components...>& tuple)
      : components_(std::apply([](const auto&... entries) { return std::vector{StartPoint(entries)...}; }, tuple)) {
    concatenate_components();
  }

  /// Copies the view of a point of a power manifold, or a whole Result.
  template <class Source>
    requires requires(const Source& source) { ConstSpan(source.coordinates); }
  StartPoint(const Source& source) : Array(as_vector(source.coordinates)) {}

  /// Empty unless the point is a tuple.
  const std::vector<StartPoint>& components() const { return components_; }

 private:
  void concatenate_components();

  std::vector<StartPoint> components_;
};

}  // namespace ridable
