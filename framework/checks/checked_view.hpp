#pragma once

#include <ridable/framework/base/api.hpp>
#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/views.hpp>

#include <tuple>
#include <utility>

namespace ridable {

[[noreturn]] RIDABLE_API void throw_shape_mismatch(Index row_count, Index column_count, Index expected_row_count,
                                                   Index expected_column_count);

/// Calls `write_output`, and throws InputError naming `function_name` unless it overwrote every entry of `out`.
RIDABLE_API void require_output_assigned(Span out, const char* function_name, FunctionRef<void()> write_output);

/// Applies require_output_assigned() to the first call of a function.
struct OutputCheck {
  const char* function_name;
  bool has_passed = false;

  void call(Span out, const auto& write_output) {
    std::exchange(has_passed, true) ? write_output() : require_output_assigned(out, function_name, write_output);
  }
};

/// An output view that throws InputError on assignment of another shape, where Eigen::Map would overflow its buffer.
template <class Plain>
class CheckedView : public Eigen::Map<Plain> {
  using Map = Eigen::Map<Plain>;

 public:
  explicit CheckedView(const Map& map) : Map(map) {}
  CheckedView(const CheckedView&) = default;
  ~CheckedView() = default;

  CheckedView& operator=(const CheckedView& source) {
    Map::operator=(validate_shape(source));
    return *this;
  }

  template <class Derived>
  CheckedView& operator=(const Eigen::EigenBase<Derived>& source) {
    Map::operator=(validate_shape(source.derived()));
    return *this;
  }

  struct NoAlias {
    CheckedView& view;

    template <class Derived>
    NoAlias& operator=(const Eigen::MatrixBase<Derived>& source) {
      view.Map::noalias() = view.validate_shape(source);
      return *this;
    }
    template <class Derived>
    void operator+=(const Eigen::MatrixBase<Derived>& source) {
      view.Map::noalias() += view.validate_shape(source);
    }
    template <class Derived>
    void operator-=(const Eigen::MatrixBase<Derived>& source) {
      view.Map::noalias() -= view.validate_shape(source);
    }
  };
  NoAlias noalias() { return {*this}; }

 private:
  template <class Source>
  const Source& validate_shape(const Source& source) const {
    const bool has_matching_shape = Plain::IsVectorAtCompileTime && Source::IsVectorAtCompileTime
                                        ? source.size() == this->size()
                                        : source.rows() == this->rows() && source.cols() == this->cols();
    if (!has_matching_shape) throw_shape_mismatch(source.rows(), source.cols(), this->rows(), this->cols());
    return source;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the caller's expression
  }
};

template <class Plain>
CheckedView<Plain> make_checked_view(const Eigen::Map<Plain>& view) {
  return CheckedView<Plain>(view);
}

template <class... Views>
auto make_checked_view(const std::tuple<Views...>& views) {
  return std::apply([](const auto&... components) { return std::make_tuple(make_checked_view(components)...); }, views);
}

}  // namespace ridable
