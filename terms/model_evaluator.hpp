// The geometry that all evaluators with a GaussNewtonModel share. Each variable has an orthonormal tangent basis. Its
// embedding E is the derivative of the coordinates along that basis, and F, with F'E = I, gives a Euclidean gradient.
#pragma once

#include <ridable/framework/evaluator.hpp>
#include <ridable/framework/gauss_newton_model.hpp>
#include <ridable/terms/variable_layout.hpp>

namespace ridable {

class ModelEvaluator : public Evaluator, public GaussNewtonModel {
 public:
  /// `layout` must outlive the evaluator.
  explicit ModelEvaluator(const VariableLayout& layout);

  void move_to(ConstSpan x) override;
  void gradient(Span out) final;
  GaussNewtonModel* gauss_newton_model() final { return this; }

  std::shared_ptr<const linalg::BlockMatrix> compute_matrix() final;
  ConstSpan compute_gradient() final;
  void convert_to_tangent(TangentSpace& space, ConstSpan coefficients, Span tangent) final;
  void convert_to_coefficients(TangentSpace& space, ConstSpan tangent, Span coefficients) final;
  void measure_variables(Span sizes) final;

  /// The row-major E of each variable in the runs that have an embedding_offset.
  ConstSpan get_embeddings();

 protected:
  ConstSpan point() const { return x_; }

  /// Writes the gradient's coefficients. With `needs_matrix`, also returns the model's matrix.
  virtual std::shared_ptr<linalg::BlockMatrix> linearize(Span gradient, bool needs_matrix) = 0;

 private:
  void compute_manifold_bases(const VariableRun& run, std::unique_ptr<TangentSpace>& space);
  void add_boundary_curvature(linalg::BlockMatrix& matrix);
  ConstSpan get_dual_bases();
  void multiply_by_bases(ConstSpan bases, ConstSpan coefficients, Span out) const;

  const VariableLayout& layout_;
  ConstSpan x_;
  std::vector<double> gradient_;
  std::vector<double> embeddings_;
  std::vector<double> dual_bases_;  // only with Euclidean derivatives; otherwise they equal the embeddings
  std::vector<double> ambient_vector_;
  std::vector<std::unique_ptr<TangentSpace>> run_spaces_;
  bool has_coefficients_ = false;
  bool has_bases_ = false;
};

}  // namespace ridable
