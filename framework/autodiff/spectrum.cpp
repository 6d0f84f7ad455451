// Functions of a Hermitian matrix A = V diag(w) V', in terms of E = V' dA V.
//
// The eigenvalues have dw = diag(E) and aA = V diag(aw) V', whose tangent is V G V' with
// G_ij = E_ij (aw_i - aw_j) / (w_i - w_j) (Lewis and Sendov, "Twice Differentiable Spectral Functions", 2001). Within a
// repeated eigenvalue, each direction gets the basis that makes E diagonal, so no quotient is needed. That is exact if
// the cost is symmetric in those eigenvalues.
//
// The eigenvectors and the square root are recorded as their Taylor polynomials of degree 2 in E.
#include <ridable/framework/autodiff/multiply.hpp>
#include <ridable/framework/autodiff/operations.hpp>

#include <Eigen/Eigenvalues>

namespace ridable::autodiff {
namespace {

template <class Scalar>
struct Spectrum {
  Operand<double> values;
  Operand<Scalar> vectors;

  explicit Spectrum(const Operand<Scalar>& a)
      : values(Operand<double>::allocate(a.rows, 1)), vectors(Operand<Scalar>::allocate(a.rows, a.rows)) {
    const Eigen::SelfAdjointEigenSolver<DynamicMatrix<Scalar>> solver(DynamicMatrix<Scalar>(a.matrix()));
    values.matrix() = solver.eigenvalues();
    vectors.matrix() = solver.eigenvectors();
    if (solver.info() != Eigen::Success) values.matrix().setConstant(not_a_number);
  }

  double operator[](Index i) const { return values.data[i]; }

  // The gap near eigenvalue i below which rounding errors would dominate a difference quotient.
  double get_resolution(Index i) const {
    return 1e-8 * std::abs(values.data[i]) + 1e-12 * std::max(-values.data[0], values.data[values.rows - 1]);
  }
  bool is_repeated(Index i, Index j) const { return std::abs(values.data[i] - values.data[j]) <= get_resolution(i); }

  // Returns V' A V, whose deviation from its value is E.
  Operand<Scalar> record_rotation(const Operand<Scalar>& a) const {
    return record_product(record_product(vectors.adjoint(), a), vectors);
  }
};

template <class Scalar>
class EigenvalueOperation : public Operation {
 public:
  EigenvalueOperation(Operand<double> values, Operand<Scalar> a, const Spectrum<Scalar>& spectrum)
      : a_(a), values_(values), spectrum_(spectrum) {
    for (Index i = 0; i < a.rows; ++i) {
      if (i == 0 || !spectrum.is_repeated(i - 1, i)) clusters_.emplace_back(i);
      ++clusters_.back().size;
    }
  }

  void propagate_adjoints(const Sweep& sweep) override {
    const Matrix scaled = spectrum_.vectors.matrix() * get_vector(sweep.adjoints).asDiagonal();
    multiply(scaled, spectrum_.vectors.adjoint(), a_.use_adjoints(sweep));
  }

  void propagate_tangents(const Sweep& sweep) override {
    e_ = product(product(spectrum_.vectors.adjoint(), a_.in(sweep.tangents)), spectrum_.vectors);
    get_vector(sweep.tangents) = e_.diagonal().real();
    for (auto& [begin, size, solver] : clusters_) {
      if (size == 1) continue;
      solver.compute(Matrix(e_.block(begin, begin, size, size)));
      get_vector(sweep.tangents).segment(begin, size) = solver.eigenvalues();
    }
  }

  void propagate_adjoint_tangents(const Sweep& sweep) override {
    const auto adjoints = get_vector(sweep.adjoints);
    const auto changes = get_vector(sweep.adjoint_tangents);
    Matrix g = Matrix::NullaryExpr(a_.rows, a_.rows, [&](Index i, Index j) -> Scalar {
      return i == j ? changes[i] : e_(i, j) * ((adjoints[i] - adjoints[j]) / (spectrum_[i] - spectrum_[j]));
    });
    for (const auto& [begin, size, solver] : clusters_) {
      if (size == 1) continue;
      const Matrix scaled = solver.eigenvectors() * changes.segment(begin, size).asDiagonal();
      g.block(begin, begin, size, size) = product(scaled, view_adjoint(solver.eigenvectors()));
      if (!is_symmetric(sweep, begin, size)) g.setConstant(not_a_number);
    }
    multiply(product(spectrum_.vectors, g), spectrum_.vectors.adjoint(), a_.in(sweep.adjoint_tangents));
  }

 private:
  using Matrix = DynamicMatrix<Scalar>;
  static constexpr auto product = compute_product<Scalar>;

  struct Cluster {
    Index begin;
    Index size = 0;
    Eigen::SelfAdjointEigenSolver<Matrix> solver{};
  };

  Eigen::Map<Eigen::VectorXd> get_vector(double* array) const { return {values_.in(array).data, a_.rows}; }

  // Whether a cluster's adjoints differ by no more than rounding and the cost's curvature across the cluster explain.
  bool is_symmetric(const Sweep& sweep, Index begin, Index size) const {
    const auto get_magnitude = [&](double* array) { return get_vector(array).segment(begin, size).norm(); };
    const auto adjoints = get_vector(sweep.adjoints).segment(begin, size);
    const double difference = adjoints.maxCoeff() - adjoints.minCoeff() - 1e-6 * adjoints.norm();
    return difference * get_magnitude(sweep.tangents) <=
           1e3 * spectrum_.get_resolution(begin) * get_magnitude(sweep.adjoint_tangents);
  }

  Operand<Scalar> a_;
  Operand<double> values_;
  Spectrum<Scalar> spectrum_;
  std::vector<Cluster> clusters_;
  Matrix e_;
};

// Returns `factor` times the deviation of `a` from its value. The result's value is 0 even if `factor` is NaN.
Traced scale_deviation(const Traced& a, double factor) { return a.compose({0, factor, 0}); }
TracedComplex scale_deviation(const TracedComplex& a, double factor) {
  return {scale_deviation(a.real(), factor), scale_deviation(a.imag(), factor)};
}

template <class Scalar>
Operand<Scalar> make_square_operand(Index n, const auto& get_entry) {
  return collect_operand<Scalar>(DynamicMatrix<ToTraced<Scalar>>::NullaryExpr(n, n, get_entry));
}

// Rayleigh-Schrodinger perturbation theory: the eigenvectors are V (I + K + M), with K_ij = E_ij / (w_j - w_i),
// M_ij = ((E K)_ij - K_ij E_jj) / (w_j - w_i) and M_jj = -(K' K)_jj / 2. A repeated eigenvalue gives NaN derivatives.
template <class Scalar>
Operand<Scalar> record_eigenvectors(const Operand<Scalar>& a, const Spectrum<Scalar>& w) {
  using Entry = ToTraced<Scalar>;
  const auto divide_by_gap = [&](const Entry& entry, Index i, Index j) {
    return i == j ? Entry() : scale_deviation(entry, w.is_repeated(i, j) ? not_a_number : 1 / (w[j] - w[i]));
  };
  const Operand<Scalar> rotated = w.record_rotation(a);
  const auto get_e = [&](Index i, Index j) { return scale_deviation(rotated(i, j), 1); };
  const auto get_k = [&](Index i, Index j) { return divide_by_gap(rotated(i, j), i, j); };
  const auto k = make_square_operand<Scalar>(a.rows, get_k);
  const auto ek = record_product(make_square_operand<Scalar>(a.rows, get_e), k);
  const auto kk = record_product(k.adjoint(), k);
  return record_product(w.vectors, make_square_operand<Scalar>(a.rows, [&](Index i, Index j) -> Entry {
                          if (i == j) return 1.0 - 0.5 * kk(j, j);
                          return divide_by_gap(rotated(i, j) + ek(i, j) - get_k(i, j) * get_e(j, j), i, j);
                        }));
}

}  // namespace

template <class Scalar>
Operand<double> record_eigendecomposition(const Operand<Scalar>& a, Traced* vectors) {
  const Spectrum<Scalar> spectrum(a);
  if (vectors != nullptr) {
    view_as<DynamicMatrix<Scalar>>(vectors, a.rows, a.rows) = record_eigenvectors(a, spectrum).get_entries();
  }
  return record_operation<EigenvalueOperation<Scalar>>(a.is_variable(), spectrum.values, a, spectrum);
}

// With s = sqrt(w), the root is V (diag(s) + K + M) V', where K_ij = E_ij / (s_i + s_j), M_ij = -(K K)_ij / (s_i +
// s_j).
template <class Scalar>
Operand<Scalar> record_square_root(const Operand<Scalar>& a) {
  const Spectrum<Scalar> w(a);
  const Eigen::VectorXd s = w.values.matrix().cwiseSqrt();
  const Operand<Scalar> e = w.record_rotation(a);
  const auto k = make_square_operand<Scalar>(
      a.rows, [&](Index i, Index j) { return scale_deviation(e(i, j), 1 / (s[i] + s[j])); });
  const auto kk = record_product(k, k);
  const auto root = make_square_operand<Scalar>(a.rows, [&](Index i, Index j) {
    return scale_deviation(e(i, j) - kk(i, j), 1 / (s[i] + s[j])) + (i == j ? s[i] : 0);
  });
  return record_product(record_product(w.vectors, root), w.vectors.adjoint());
}

template Operand<double> record_eigendecomposition(const Operand<double>&, Traced*);
template Operand<double> record_eigendecomposition(const Operand<Complex>&, Traced*);
template Operand<double> record_square_root(const Operand<double>&);
template Operand<Complex> record_square_root(const Operand<Complex>&);

}  // namespace ridable::autodiff
