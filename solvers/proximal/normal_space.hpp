// The normal space of a manifold that has the metric of its coordinates, as the range of an isometry B.
//
// In general, B is the identity on normal vectors. If the point X has orthonormal columns and its normal vectors are
// X S for symmetric S, then B S = X S. That leaves so few coefficients that B' J B can be factored for a mask J.
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/run.hpp>

#include <Eigen/Cholesky>

namespace ridable {

class NormalSpace {
 public:
  /// Throws Unsupported unless the run's manifold has the metric of its coordinates, and is no quotient.
  explicit NormalSpace(Run& run);

  /// The number of coefficients, which is 0 in flat space.
  Index size() const { return size_; }
  bool has_matrix_coefficients() const { return frames_.has_value(); }
  bool is_factorable() const { return frames_ && column_count_ <= max_factored_column_count; }

  /// `x` must remain valid and unchanged until the next call.
  void move_to(ConstSpan x) { space_->move_to(x); }
  ConstSpan point() const { return space_->point(); }
  /// Replaces `x` by a nearby point of the manifold.
  void normalize(Span x) { frames_ ? frames_->orthonormalize(x) : manifold_.normalize(x); }

  /// out = B' w
  void reduce(ConstSpan w, Span out);
  /// w += factor B coefficients
  void add(double factor, ConstSpan coefficients, Span w) const;
  /// Converts `coefficients` from a nearby point.
  void transport(Span coefficients);

  /// Factors B' J B + shift I, where `apply_mask(v, out)` applies J. Requires is_factorable().
  void factor(FunctionRef<void(ConstSpan, Span)> apply_mask, double shift);
  /// Applies the inverse of the last factored matrix, or the identity if there is none.
  void solve(Span coefficients);

 private:
  static constexpr Index max_factored_column_count = 32;  // the factorization takes k^6 / 24 operations

  const Manifold& manifold_;
  std::unique_ptr<TangentSpace> space_ = manifold_.make_tangent_space();
  Index column_count_ = manifold_.layout().columns;
  Index size_ = 0;
  Span ambient_;
  Span mask_;
  std::optional<linalg::FrameWorkspace> frames_;
  Eigen::MatrixXd column_grams_;
  Eigen::MatrixXd gram_;  // on the upper triangle of S, column by column
  Eigen::LLT<Eigen::MatrixXd> cholesky_;
  Eigen::VectorXd packed_;
};

}  // namespace ridable
