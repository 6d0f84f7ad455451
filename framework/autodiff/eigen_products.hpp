// Routes Eigen's products and sums of traced expressions to whole operations, by specializing its evaluators.
#pragma once

#include <ridable/framework/autodiff/operations.hpp>
#include <ridable/framework/autodiff/sparse_product.hpp>

#include <optional>

namespace ridable::autodiff {

/// The value of Eigen's product_type for a product that is recorded whole.
constexpr int whole_product = 64;

/// With fewer entries, scalar nodes or a copy are faster than an operation or a look-up.
constexpr Index min_whole_size = 16;

template <class Expression>
concept PlainMatrix = std::derived_from<Expression, Eigen::PlainObjectBase<Expression>>;
template <class Expression>
concept DenseExpression = std::derived_from<Expression, Eigen::DenseBase<Expression>>;
template <class Expression>
concept SparseData = std::same_as<typename Eigen::internal::evaluator_traits<Expression>::Shape, Eigen::SparseShape> &&
                     !TracedExpression<Expression>;

template <class Expression>
constexpr bool is_whole_product = false;
template <class Left, class Right>
  requires(DenseExpression<Left> || SparseData<Left>) && (DenseExpression<Right> || SparseData<Right>)
constexpr bool is_whole_product<Eigen::Product<Left, Right>> =
    Eigen::internal::product_type<Left, Right>::value == whole_product;

template <bool IsRowMajor, class Left, class Right>
Operand<ToData<typename Left::Scalar, typename Right::Scalar>> record_expression_product(const Left& a, const Right& b);

template <class Expression>
using Nested = std::remove_cvref_t<decltype(std::declval<const Expression&>().nestedExpression())>;

template <class Expression, class Functor>
concept Applies = std::same_as<std::remove_cvref_t<decltype(std::declval<Expression>().functor())>, Functor>;

/// Whether Expression is the result of transpose(), or of cast(), on a dense expression.
template <class Expression>
concept Transposed = std::same_as<Expression, Eigen::Transpose<Nested<Expression>>> ||
                     std::same_as<Expression, Eigen::Transpose<const Nested<Expression>>>;
template <class Expression>
concept Converted = std::same_as<const Expression, const decltype(std::declval<const Nested<Expression>&>()
                                                                      .template cast<typename Expression::Scalar>())>;

template <DataScalar Scalar, class Expression>
Operand<Scalar> make_data_operand(const Expression& x) {
  if constexpr (PlainMatrix<Expression> && std::same_as<typename Expression::Scalar, Scalar>) {
    if (x.size() >= min_whole_size * min_whole_size) {
      const auto compute_hash = [](const void* address) {
        const auto& matrix = *static_cast<const Expression*>(address);
        return hash_array(matrix.data(), matrix.size()) ^ reinterpret_cast<std::uintptr_t>(matrix.data());
      };
      Storage& storage = Tape::get_active().storage();
      if (storage.is_persistent(&x, compute_hash)) return x;
      return {reinterpret_cast<const Scalar*>(storage.copy(as_span(x))), x.rows(), x.cols(), Expression::IsRowMajor};
    }
  }
  const auto copy = Operand<Scalar>::allocate(x.rows(), x.cols(), Expression::IsRowMajor);
  using Plain = DynamicMatrix<Scalar, Expression::IsRowMajor ? Eigen::RowMajor : Eigen::ColMajor>;
  Eigen::Map<Plain>(copy.data, x.rows(), x.cols()) = x.template cast<Scalar>();
  return copy;
}

/// Returns a view without a copy if `x` is a block of the point.
template <DataScalar Scalar, class Expression>
std::optional<Operand<Scalar>> find_in_point(const Expression& x) {
  if constexpr ((Expression::Flags & Eigen::DirectAccessBit) != 0 && Expression::InnerStrideAtCompileTime == 1 &&
                std::same_as<typename Expression::Scalar, ToTraced<Scalar>>) {
    const Tape& tape = Tape::get_active();
    const auto address = reinterpret_cast<std::uintptr_t>(x.data());
    const auto index = (address - reinterpret_cast<std::uintptr_t>(tape.traced_point().data())) / sizeof(Traced);
    if (index < tape.point().size()) {
      Operand<Scalar> result(reinterpret_cast<const Scalar*>(&tape.point()[index]), x.rows(), x.cols());
      result.row_stride = x.rowStride();
      result.column_stride = x.colStride();
      result.key = tape.traced_point()[index].key;
      return result;
    }
  }
  return std::nullopt;
}

/// Returns the operand for any factor of a product, in its storage order and with as few copies as possible.
template <DataScalar Scalar, class Expression>
Operand<Scalar> make_operand(const Expression& x) {
  if constexpr (!DenseExpression<Expression>) {
    return make_operand<Scalar>(x.toDenseMatrix());
  } else if constexpr (Transposed<Expression>) {
    return make_operand<Scalar>(x.nestedExpression()).transpose();
  } else if constexpr (Applies<Expression, Eigen::internal::scalar_conjugate_op<typename Expression::Scalar>>) {
    return make_operand<Scalar>(x.nestedExpression()).conjugate();
  } else if constexpr (!TracedExpression<Expression>) {
    return make_data_operand<Scalar>(x);
  } else if constexpr (Converted<Expression>) {
    return make_operand<Scalar>(x.nestedExpression());
  } else if constexpr (is_whole_product<Expression> && std::same_as<ToData<typename Expression::Scalar>, Scalar>) {
    return record_expression_product<Expression::IsRowMajor>(x.lhs(), x.rhs());
  } else {
    const auto block = find_in_point<Scalar>(x);
    return block ? *block : collect_operand<Scalar, Expression::IsRowMajor>(x);
  }
}

template <bool IsRowMajor, class Left, class Right>
Operand<ToData<typename Left::Scalar, typename Right::Scalar>> record_expression_product(const Left& a,
                                                                                         const Right& b) {
  using Scalar = ToData<typename Left::Scalar, typename Right::Scalar>;
  if constexpr (SparseData<Right>) {
    return record_expression_product<!IsRowMajor>(b.transpose(), a.transpose()).transpose();
  } else if constexpr (SparseData<Left>) {
    // The sparse product cannot read an operand that is marked as conjugated.
    const auto x = ComplexScalar<Scalar> ? collect_operand<Scalar, Right::IsRowMajor>(b) : make_operand<Scalar>(b);
    using Kind = SparseProductOperation<typename Left::PlainObject, Scalar, Right::IsRowMajor, IsRowMajor>;
    const auto y = Operand<Scalar>::allocate(a.rows(), b.cols(), IsRowMajor);
    Kind::multiply(a, x, y);
    return record_operation<Kind>(x.is_variable(), y, a, x);
  } else {
    return record_product(make_operand<Scalar>(a), make_operand<Scalar>(b), IsRowMajor);
  }
}

// NOLINTBEGIN(readability-identifier-naming): Eigen's names

/// Eigen's interface for assigning a product.
struct ProductAssignment {
  static void evalTo(auto& out, const auto& a, const auto& b) {
    out = record_expression_product<false>(a, b).get_entries();
  }
  static void addTo(auto& out, const auto& a, const auto& b) {
    out += record_expression_product<false>(a, b).get_entries();
  }
  static void subTo(auto& out, const auto& a, const auto& b) {
    out -= record_expression_product<false>(a, b).get_entries();
  }
};

/// Returns the evaluators of an entrywise expression's arguments. Constructing new ones would repeat nested products.
template <class Evaluator>
const auto& get_arguments(const Evaluator& evaluator) {
  struct Access : Evaluator {
    using Evaluator::m_d;
  };
  return evaluator.*&Access::m_d;
}

/// False for a scalar times a matrix product, which Eigen evaluates as a matrix product.
template <class Expression, class Entry = Expression::Scalar>
concept EvaluatesEntrywiseProduct =
    Applies<Expression, Eigen::internal::scalar_product_op<Entry, Entry>> &&
    std::derived_from<Eigen::internal::evaluator<Expression>, Eigen::internal::binary_evaluator<Expression>>;

/// Eigen's interface for reducing by a sum.
struct SumReduction {
  template <class Expression, class Entry = Expression::Scalar>
  static Entry run(const auto& evaluator, const auto& /*add*/, const Expression& x) {
    using namespace Eigen::internal;
    using Scalar = ToData<Entry>;
    const auto collect = [&](const auto& part) __attribute__((always_inline)) {
      return collect_terms<Scalar, Expression::IsRowMajor>(part, x.rows(), x.cols());
    };
    if (x.size() < min_whole_size) {
      Entry sum{};
      for (Index outer = 0; outer < x.outerSize(); ++outer) {
        for (Index inner = 0; inner < x.innerSize(); ++inner) sum += evaluator.coeffByOuterInner(outer, inner);
      }
      return sum;
    }
    constexpr bool is_conjugated = Applies<Expression, scalar_conj_product_op<Entry, Entry>>;
    if constexpr (is_conjugated || EvaluatesEntrywiseProduct<Expression>) {
      const auto row = collect(get_arguments(evaluator).lhsImpl).template record_matrix<Scalar>(1, x.size());
      const auto column = collect(get_arguments(evaluator).rhsImpl).template record_matrix<Scalar>(x.size(), 1);
      return record_product(is_conjugated ? row.conjugate() : row, column)(0, 0);
    } else if constexpr (Applies<Expression, scalar_log_op<Traced>>) {
      return collect(get_arguments(evaluator).argImpl).record_sum_of_logarithms();
    } else if constexpr (ComplexScalar<Entry>) {
      return collect(evaluator).record_complex_sum();
    } else {
      return collect(evaluator).record_sum();
    }
  }
};

}  // namespace ridable::autodiff

namespace Eigen::internal {

// Small fixed-size products stay entrywise. Eigen's blocked products could not mix doubles with traced numbers.
template <class Left, class Right>
  requires ridable::autodiff::TracedExpression<Left> || ridable::autodiff::TracedExpression<Right>
struct product_type<Left, Right> {
  static constexpr int rows = traits<Left>::RowsAtCompileTime;
  static constexpr int columns = traits<Right>::ColsAtCompileTime;
  static constexpr int depth = std::max<int>(traits<Left>::ColsAtCompileTime, traits<Right>::RowsAtCompileTime);
  static constexpr bool is_small = std::min({rows, columns, depth}) > 0 && std::max({rows, columns, depth}) <= 4;
  static constexpr int value = rows == 1 && columns == 1 ? int{InnerProduct}
                               : is_small                ? int{CoeffBasedProductMode}
                                                         : ridable::autodiff::whole_product;
  static constexpr int ret = value;
};

#define RIDABLE_ASSIGN_WHOLE(LeftShape, RightShape, condition)                                      \
  template <class Left, class Right>                                                                \
    requires(condition)                                                                             \
  struct generic_product_impl<Left, Right, LeftShape, RightShape, ridable::autodiff::whole_product> \
      : ridable::autodiff::ProductAssignment {};
RIDABLE_ASSIGN_WHOLE(DenseShape, DenseShape, true)
RIDABLE_ASSIGN_WHOLE(TriangularShape, DenseShape, true)
RIDABLE_ASSIGN_WHOLE(DenseShape, TriangularShape, true)
RIDABLE_ASSIGN_WHOLE(SelfAdjointShape, DenseShape, true)
RIDABLE_ASSIGN_WHOLE(DenseShape, SelfAdjointShape, true)
RIDABLE_ASSIGN_WHOLE(SparseShape, DenseShape, ridable::autodiff::SparseData<Left>)
RIDABLE_ASSIGN_WHOLE(DenseShape, SparseShape, ridable::autodiff::SparseData<Right>)
#undef RIDABLE_ASSIGN_WHOLE

// Reads a product's entries from the tape, without a temporary matrix of traced numbers.
template <class Left, class Right, class LeftShape, class RightShape>
  requires ridable::autodiff::is_whole_product<Product<Left, Right>>
struct product_evaluator<Product<Left, Right>, ridable::autodiff::whole_product, LeftShape, RightShape>
    : evaluator_base<Product<Left, Right>> {
  using XprType = Product<Left, Right>;
  using Scalar = XprType::Scalar;
  using CoeffReturnType = Scalar;
  enum { CoeffReadCost = 1, Flags = LinearAccessBit | EvalBeforeNestingBit | (XprType::Flags & RowMajorBit) };

  explicit product_evaluator(const XprType& x)
      : result(ridable::autodiff::record_expression_product<XprType::IsRowMajor>(x.lhs(), x.rhs())) {}

  Scalar coeff(Index i, Index j) const { return result(i, j); }
  Scalar coeff(Index i) const { return result.get_entry(i); }

  ridable::autodiff::Operand<ridable::autodiff::ToData<Scalar>> result;
};

// The diagonal or trace of a product needs one inner product for each entry.
template <ridable::autodiff::DenseExpression Left, ridable::autodiff::DenseExpression Right>
  requires ridable::autodiff::is_whole_product<Product<Left, Right>>
struct evaluator<Diagonal<const Product<Left, Right>, 0>>
    : evaluator<typename Diagonal<const Product<Left, Right>, 0>::PlainObject> {
  using XprType = Diagonal<const Product<Left, Right>, 0>;
  using Base = evaluator<typename XprType::PlainObject>;
  enum { Flags = Base::Flags | EvalBeforeNestingBit };

  explicit evaluator(const XprType& x) {
    using Scalar = ridable::autodiff::ToData<typename XprType::Scalar>;
    const auto a = ridable::autodiff::make_operand<Scalar>(x.nestedExpression().lhs()).transpose();
    const auto b = ridable::autodiff::make_operand<Scalar>(x.nestedExpression().rhs());
    result.resize(x.size());
    for (Index i = 0; i < x.size(); ++i) result[i] = record_product(a.column(i).transpose(), b.column(i))(0, 0);
    ::new (static_cast<Base*>(this)) Base(result);
  }

  XprType::PlainObject result;
};

template <ridable::autodiff::TracedScalar Entry, class Expression>
struct redux_impl<scalar_sum_op<Entry, Entry>, redux_evaluator<Expression>, DefaultTraversal, NoUnrolling>
    : ridable::autodiff::SumReduction {};
template <ridable::autodiff::TracedScalar Entry, class Expression>
struct redux_impl<scalar_sum_op<Entry, Entry>, redux_evaluator<Expression>, LinearTraversal, NoUnrolling>
    : ridable::autodiff::SumReduction {};

// NOLINTEND(readability-identifier-naming)

}  // namespace Eigen::internal
