// The eigenvalue problem B x = lambda M x, whose smallest eigenvalues are sought. B is sign A, and M is positive
// definite or the identity. With M = L L', the whitened vectors y = L'x solve a standard problem.
#pragma once

#include <ridable/manifolds/common/reparametrization.hpp>
#include <ridable/problems/eigenvector/block_operator.hpp>
#include <ridable/problems/eigenvector/spectrum_end.hpp>

#include <memory>
#include <mutex>
#include <optional>

namespace ridable::spectral {

/// A complex column is treated as a real one of twice the length. All blocks of columns are column-major.
class Pencil {
 public:
  /// Throws InputError unless `mass` is positive definite and has the size of `matrix`.
  Pencil(const HermitianMatrix& matrix, const std::optional<HermitianMatrix>& mass, SpectrumEnd which);

  const BlockOperator& stiffness() const { return stiffness_; }  ///< A, without the sign
  /// Both are null if M is the identity.
  const BlockOperator* mass() const { return mass_.get(); }
  const Reparametrization* whitening() const { return whitening_.get(); }

  double sign() const { return sign_; }
  Index size() const { return stiffness_.matrix().size(); }
  Field field() const { return stiffness_.matrix().field(); }
  Index column_length() const { return size() * get_scalar_width(field()); }

  /// The Grassmann manifold of `column_count` columns with X'MX = I. Throws InputError unless they are 1 to size().
  std::shared_ptr<const Manifold> make_manifold(Index column_count) const;

  struct Workspace {
    BlockOperator::Workspace products;
    Vector columns;
  };

  /// Returns M x, which is `x` itself or is stored in workspace.columns.
  ConstSpan apply_mass(ConstSpan x, Workspace& workspace) const;
  /// out = M^-1 A x
  void apply(ConstSpan x, Span out, Workspace& workspace) const;

  /// Returns the diagonal of B divided by that of M. Each entry is a Rayleigh quotient.
  Eigen::ArrayXd compute_diagonal_quotients() const;

  /// Estimates the norm of the terms |B| |x| + |eigenvalue| |M| |x| in whitened coordinates. It scales the rounding
  /// error of the residual of `x`, and is far below |B| if `x` is small in the large rows of B (Oettli and Prager,
  /// 1964).
  double estimate_term_magnitude(ConstSpan x, double eigenvalue) const;
  /// The same for a vector in the median row.
  double get_typical_term_magnitude() const { return get_row_scales().typical_magnitude; }
  /// The same for the smallest nonzero row.
  double get_min_term_magnitude() const { return get_row_scales().min_magnitude; }
  /// Returns a lower bound on the eigenvalues, or -infinity if there is a mass matrix.
  double compute_gershgorin_bound() const;

 private:
  struct RowScales {
    Eigen::ArrayXd stiffness;  // the 1-norms of the rows, times their amplification by L^-1
    Eigen::ArrayXd mass;
    double typical_magnitude = 0;
    double min_magnitude = 0;
  };
  const RowScales& get_row_scales() const;

  BlockOperator stiffness_;
  std::unique_ptr<BlockOperator> mass_;
  std::shared_ptr<const Reparametrization> whitening_;
  double sign_;
  mutable std::once_flag row_scales_flag_;
  mutable RowScales row_scales_;
};

/// Returns the sum of the `terms`, each a factor and a matrix, over `field`. It is sparse if they all are.
HermitianMatrix combine_matrices(std::initializer_list<std::pair<double, HermitianMatrix>> terms, Field field);

}  // namespace ridable::spectral
