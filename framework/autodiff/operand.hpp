// The matrices that operations read and write, and their conversion from and to traced entries.
#pragma once

#include <ridable/framework/autodiff/scalar_traits.hpp>
#include <ridable/framework/autodiff/tape.hpp>

namespace ridable::autodiff {

/// A view of a real or complex matrix with one contiguous axis. Unless it is constant, each double has a slot, and the
/// slots have the same layout as the values.
template <DataScalar Scalar>
struct Operand {
  static constexpr Index width = get_scalar_width(scalar_field_v<Scalar>);

  Scalar* data;
  Index rows, columns, row_stride, column_stride;
  Key key = 0;  ///< of the first slot
  bool is_conjugated = false;

  Operand(const Scalar* values, Index row_count, Index column_count, bool is_row_major = false)
      : data(const_cast<Scalar*>(values)),
        rows(row_count),
        columns(column_count),
        row_stride(is_row_major ? column_count : 1),
        column_stride(is_row_major ? 1 : row_count) {}

  template <class Derived>
  Operand(const Eigen::DenseBase<Derived>& matrix) : Operand(matrix.derived().data(), matrix.rows(), matrix.cols()) {
    row_stride = matrix.derived().rowStride();
    column_stride = matrix.derived().colStride();
  }

  /// Returns an uninitialized constant matrix in the active tape's storage.
  static Operand allocate(Index row_count, Index column_count, bool is_row_major = false) {
    double* const values = Tape::get_active().storage().allocate(width * row_count * column_count);
    return {reinterpret_cast<Scalar*>(values), row_count, column_count, is_row_major};
  }

  bool is_variable() const { return key != 0; }
  Index size() const { return rows * columns; }

  Operand transpose() const {
    Operand result = *this;
    std::swap(result.rows, result.columns);
    std::swap(result.row_stride, result.column_stride);
    return result;
  }

  Operand conjugate() const {
    Operand result = *this;
    result.is_conjugated = width == 2 && !is_conjugated;
    return result;
  }

  Operand adjoint() const { return transpose().conjugate(); }

  Operand column(Index j) const {
    Operand result = *this;
    result.data += j * column_stride;
    if (is_variable()) result.key += width * j * column_stride;
    result.columns = 1;
    return result;
  }

  /// Views this matrix's slots in an array of a Sweep.
  Operand in(double* array) const {
    Operand result = *this;
    result.data = reinterpret_cast<Scalar*>(array + (key & slot_mask));
    return result;
  }

  /// Views the stored values, which must be column-major and contiguous.
  Eigen::Map<DynamicMatrix<Scalar>> matrix() const { return {data, rows, columns}; }

  /// Returns in(sweep.adjoints), after marking those slots as used.
  Operand use_adjoints(const Sweep& sweep) const {
    const Operand slots = (row_stride <= column_stride ? *this : transpose()).in(sweep.adjoints);
    for (Index j = 0; j < slots.columns; ++j) {
      for (Index i = 0; i < slots.rows; ++i) slots.data[i * slots.row_stride + j * slots.column_stride] += Scalar();
    }
    return in(sweep.adjoints);
  }

  /// Returns the entry at `offset` from `data`, of an operation's output.
  ToTraced<Scalar> get_entry(Index offset) const {
    const auto get_part = [&](Index k) {
      return Traced::make_output(reinterpret_cast<const double*>(data)[k], key, k);
    };
    if constexpr (width == 1) {
      return get_part(offset);
    } else {
      return {get_part(2 * offset), get_part(2 * offset + 1)};
    }
  }
  ToTraced<Scalar> operator()(Index i, Index j) const { return get_entry(i * row_stride + j * column_stride); }

  /// Returns an Eigen expression for the entries of an operation's output.
  auto get_entries() const {
    return DynamicMatrix<ToTraced<Scalar>>::NullaryExpr(rows, columns,
                                                        [*this](Index i, Index j) { return (*this)(i, j); });
  }
};

/// Gives `output` its slots, and records the operation Kind(output, arguments...) that has computed its values.
/// If no input `is_variable`, the output stays constant.
template <class Kind, class Scalar, class... Arguments>
Operand<Scalar> record_operation(bool is_variable, Operand<Scalar> output, const Arguments&... arguments) {
  if (!is_variable) return output;
  Tape& tape = Tape::get_active();
  output.key = tape.add_slots(output.width * output.size());
  tape.add_operation(std::make_unique<Kind>(output, arguments...), output.key);
  return output;
}

/// An array of traced numbers in the active tape's storage, with one array for each member.
struct RIDABLE_API Terms {
  explicit Terms(Index count);

  void set(Index i, const Traced& term) const {
    values[i] = term.value;
    first[i] = term.first;
    second[i] = term.second;
    keys[i] = term.key;
  }

  /// Returns the contiguous matrix of the terms. A complex entry is two consecutive terms.
  template <DataScalar Scalar>
  Operand<Scalar> record_matrix(Index rows, Index columns, bool is_row_major = false) const {
    Operand<Scalar> result(reinterpret_cast<const Scalar*>(values), rows, columns, is_row_major);
    result.key = record_entries();
    return result;
  }

  /// Returns the key of consecutive slots that equal the terms, or 0 if all terms are constant.
  Key record_entries() const;
  Traced record_sum() const;
  TracedComplex record_complex_sum() const;
  Traced record_sum_of_logarithms() const;

  Index count;
  double *values, *first, *second;
  Key* keys;
};

/// Evaluates the entries of an Eigen evaluator in the given storage order, as the traced version of Scalar.
template <DataScalar Scalar, bool IsRowMajor, class Evaluator>
[[gnu::always_inline]] inline Terms collect_terms(const Evaluator& evaluator, Index rows, Index columns) {
  const Terms terms(Operand<Scalar>::width * rows * columns);
  Index k = 0;
  for (Index outer = 0; outer < (IsRowMajor ? rows : columns); ++outer) {
    for (Index inner = 0; inner < (IsRowMajor ? columns : rows); ++inner) {
      const ToTraced<Scalar> entry(IsRowMajor ? evaluator.coeff(outer, inner) : evaluator.coeff(inner, outer));
      terms.set(k++, Eigen::numext::real(entry));
      if constexpr (ComplexScalar<Scalar>) terms.set(k++, entry.imag());
    }
  }
  return terms;
}

/// Returns a contiguous operand with the entries of an Eigen expression.
template <DataScalar Scalar, bool IsRowMajor = false, class Expression>
Operand<Scalar> collect_operand(const Expression& x) {
  const Terms terms = collect_terms<Scalar, IsRowMajor>(Eigen::internal::evaluator<Expression>(x), x.rows(), x.cols());
  return terms.record_matrix<Scalar>(x.rows(), x.cols(), IsRowMajor);
}

}  // namespace ridable::autodiff
