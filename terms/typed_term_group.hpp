#pragma once

#include <ridable/terms/term_group.hpp>

#include <array>
#include <tuple>
#include <utility>

namespace ridable {

/// The coordinates of one argument of a term, with the scalar `Scalar`. Derivative i of a dual number is with respect
/// to the variable's tangent coordinate i - `first_column`.
template <class T, class Scalar>
class TermArgument {
  using Traits = VariableTraits<T>;
  using enum VariableSpace::Kind;

 public:
  TermArgument(const TermInput& input, const VariableLocation& location, int first_column) : space_(location.space) {
    const double* const x = input.point + location.point_offset;
    if constexpr (std::same_as<Scalar, double>) {
      coordinates_ = decltype(coordinates_)::Map(x, get_size());
    } else if constexpr (Traits::kind == group && Scalar::order == 2) {
      Eigen::Vector<Scalar, T::dimension> v;
      for (int k = 0; k < T::dimension; ++k) v[k] = Scalar::make_variable(0, first_column + k);
      coordinates_ = (T::from_coordinates(T::Coordinates::Map(x)) * T::template Rebind<Scalar>::exp(v)).coordinates();
    } else if constexpr (Traits::kind == group) {
      seed(x, first_column, T::from_coordinates(T::Coordinates::Map(x)).compute_embedding());
    } else if (Traits::kind == vector || (Traits::kind == manifold && location.embedding_offset < 0)) {
      seed(x, first_column, [](int i, int k) { return i == k ? 1.0 : 0.0; });
    } else {
      const double* const embedding = input.embeddings + location.embedding_offset;
      seed(x, first_column, [&](Index i, Index k) { return embedding[i * get_dimension() + k]; });
      if constexpr (Scalar::order == 2) coordinates_ *= 1 / coordinates_.norm();  // the retraction of a unit vector
    }
  }

  decltype(auto) get() const {
    if constexpr (Traits::kind == manifold) {
      return static_cast<const T&>(*space_->manifold).view(std::span(coordinates_.data(), coordinates_.size()));
    } else {
      return Traits::make_value(coordinates_);
    }
  }

 private:
  int get_size() const { return Traits::kind == manifold ? space_->point_size : Traits::point_size; }
  int get_dimension() const { return Traits::kind == manifold ? space_->dimension : Traits::dimension; }

  void seed(const double* x, int first_column, const auto& embedding) {
    coordinates_.resize(get_size());
    const auto seed_coordinate = [&](int i) {
      coordinates_[i] = Scalar::make_seed(x[i], [&](int column) {
        const int k = column - first_column;
        return k >= 0 && k < get_dimension() ? embedding(i, k) : 0.0;
      });
    };
    if constexpr (Traits::kind == manifold) {
      for (int i = 0; i < get_size(); ++i) seed_coordinate(i);
    } else {
#pragma GCC unroll 32
      for (int i = 0; i < Traits::point_size; ++i) seed_coordinate(i);
    }
  }

  const VariableSpace* space_;
  Eigen::Vector<Scalar, Traits::point_size> coordinates_;
};

/// Returns a term's result as an Eigen vector.
template <class Output>
decltype(auto) get_term_values(const Output& output) {
  if constexpr (requires { output.second; }) {
    return get_term_values(output.first);
  } else if constexpr (requires { typename Output::PlainObject; }) {
    static_assert(std::same_as<Output, typename Output::PlainObject>,
                  "a term must not return an Eigen expression, which may refer to its temporaries: append .eval()");
    return output;  // NOLINT(bugprone-return-const-ref-from-parameter): callers keep the output
  } else {
    return Eigen::Vector<Output, 1>(output);
  }
}

/// Terms that call `Function` with variables of the types `Ts`.
template <class Function, bool IsEnergy, class... Ts>
class TypedTermGroup final : public TermGroup {
  static constexpr int arity = sizeof...(Ts);
  // The gradient of a term with more columns is computed in several passes.
  static constexpr int max_single_pass_size = 32;
  static constexpr bool is_single_pass =
      ((VariableTraits<Ts>::dimension > 0) && ...) && (VariableTraits<Ts>::dimension + ...) <= max_single_pass_size;
  static constexpr int pass_size = is_single_pass ? (VariableTraits<Ts>::dimension + ...) : autodiff::dual_lane_count;

 public:
  static constexpr char key = 0;

  TypedTermGroup() {
    type_key = &key;
    is_energy = IsEnergy;
    if constexpr (sizeof(Function) <= 256) functions.reserve(initial_capacity);
    has_second_derivatives = IsEnergy && is_single_pass;
  }

  /// Evaluates `function` if its result has a run-time size.
  static Index count_rows(const Function& function, const TermInput& input, const std::int32_t* variables) {
    using Values = std::remove_cvref_t<decltype(get_term_values(call<double>(function, input, variables)))>;
    static_assert(!IsEnergy || Values::SizeAtCompileTime == 1, "an energy must be a scalar");
    if constexpr (Values::SizeAtCompileTime > 0) return Values::SizeAtCompileTime;
    return get_term_values(call<double>(function, input, variables)).size();
  }

  void compute_values(const TermInput& input, linalg::Range terms, double* values) const override {
    call_vectorized([&] {
      for (Index term = terms.begin; term < terms.end; ++term) {
        for_each_value(term, evaluate<double>(input, term), [&](double value) { *values++ = value; });
      }
    });
  }

  void compute_derivatives(const TermInput& input, linalg::Range terms, double* values, double* rows) const override {
    call_vectorized([&] {
      for (Index term = terms.begin; term < terms.end; ++term, values += row_count) {
        if constexpr (requires { evaluate<double>(input, term).second; }) {
          rows = copy_jacobian(input, term, values, rows);
        } else {
          rows = differentiate(input, term, values, rows);
        }
      }
    });
  }

  void add_gradients(const TermInput& input, linalg::Range terms, double* gradient) const override {
    if constexpr (IsEnergy && is_single_pass) {
      call_vectorized([&] {
        for (Index term = terms.begin; term < terms.end; ++term) {
          const autodiff::Dual<pass_size> energy = get_term_values(evaluate<autodiff::Dual<pass_size>>(input, term))[0];
          for_each_argument(input, term, [&]<class T>(const VariableLocation& location, int first_column) {
#pragma GCC unroll 32
            for (int k = 0; k < VariableTraits<T>::dimension; ++k)
              gradient[location.gradient_offset + k] += energy.get_derivative(first_column + k);
          });
        }
      });
    }
  }

  std::vector<Function> functions;

 private:
  template <class T>
  static int get_dimension(const VariableLocation& location) {
    return VariableTraits<T>::dimension > 0 ? VariableTraits<T>::dimension : location.space->dimension;
  }

  template <class Scalar>
  static auto call(const Function& function, const TermInput& input, const std::int32_t* variables, int column = 0) {
    const auto load = [&]<class T>() {
      const VariableLocation& location = input.locations[*variables++];
      return TermArgument<T, Scalar>(input, location, std::exchange(column, column + get_dimension<T>(location)));
    };
    // A braced list is evaluated in order.
    const std::tuple<TermArgument<Ts, Scalar>...> arguments{load.template operator()<Ts>()...};
    return std::apply([&](const auto&... argument) { return function(argument.get()...); }, arguments);
  }

  template <class Scalar>
  auto evaluate(const TermInput& input, Index term, int first_column = 0) const {
    return call<Scalar>(functions[term], input, &variable_indices[term * arity], -first_column);
  }

  void for_each_argument(const TermInput& input, Index term, const auto& visit) const {
    const std::int32_t* variable = &variable_indices[term * arity];
    int column = 0;
    const auto visit_next = [&]<class T>() {
      const VariableLocation& location = input.locations[*variable++];
      visit.template operator()<T>(location, std::exchange(column, column + get_dimension<T>(location)));
    };
    (visit_next.template operator()<Ts>(), ...);
  }

  void for_each_value(Index term, const auto& output, const auto& visit) const {
    const auto& values = get_term_values(output);
    if (values.SizeAtCompileTime < 0 && values.size() != row_count)
      throw_term_size_error(*this, term, "residuals", values.size(), row_count);
#pragma GCC unroll 16
    for (Index i = 0; i < values.size(); ++i) visit(values(i));
  }

  double* differentiate(const TermInput& input, Index term, double* values, double* rows) const {
    using Scalar = autodiff::Dual<pass_size, IsEnergy && is_single_pass ? 2 : 1>;
    const Index term_stride = is_single_pass ? Scalar::vector_count * autodiff::dual_lane_count : get_stride();
    for (int first_column = 0; first_column < (is_single_pass ? 1 : column_count); first_column += pass_size) {
      Index i = 0;
      for_each_value(term, evaluate<Scalar>(input, term, first_column), [&](const Scalar& entry) {
        values[i] = entry.value;
        entry.store_derivatives(rows + i++ * term_stride + first_column);
      });
    }
    return rows + row_count * term_stride;
  }

  // A written Jacobian has a column for each tangent coordinate of a group, and for each entry of other variables.
  double* copy_jacobian(const TermInput& input, Index term, double* values, double* rows) const {
    const auto output = evaluate<double>(input, term);
    for_each_value(term, output, [&](double value) { *values++ = value; });
    const auto& jacobian = output.second;
    Index source_count = 0;
    for_each_argument(input, term, [&]<class T>(const VariableLocation& location, int /*first_column*/) {
      source_count += is_embedded<T>(location) ? location.space->point_size : get_dimension<T>(location);
    });
    if (jacobian.cols() != source_count)
      throw_term_size_error(*this, term, "Jacobian columns", jacobian.cols(), source_count);
    if (jacobian.rows() != row_count) throw_term_size_error(*this, term, "Jacobian rows", jacobian.rows(), row_count);

    auto target = as_row_matrix(Span(rows, row_count * get_stride()), jacobian.rows(), get_stride());
    Index source_column = 0;
    for_each_argument(input, term, [&]<class T>(const VariableLocation& location, int first_column) {
      const Index dimension = get_dimension<T>(location);
      if (is_embedded<T>(location)) {
        const Index size = location.space->point_size;
        target.middleCols(first_column, dimension) =
            jacobian.middleCols(source_column, size)
                .lazyProduct(
                    RowMajorMatrix<double>::Map(input.embeddings + location.embedding_offset, size, dimension));
        source_column += size;
      } else {
        for (Index i = 0; i < jacobian.rows(); ++i) {
          for (Index k = 0; k < dimension; ++k) target(i, first_column + k) = jacobian(i, source_column + k);
        }
        source_column += dimension;
      }
    });
    return rows + target.size();
  }

  template <class T>
  static bool is_embedded(const VariableLocation& location) {
    return VariableTraits<T>::kind > VariableSpace::Kind::group && location.embedding_offset >= 0;
  }
};

}  // namespace ridable
