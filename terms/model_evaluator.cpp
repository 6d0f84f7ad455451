#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/tangent_basis.hpp>
#include <ridable/terms/model_evaluator.hpp>

namespace ridable {
namespace {

// The other columns of the Householder reflection that maps `x` to the last axis.
void compute_sphere_basis(ConstSpan x, double* basis) {
  const Index dimension = std::ssize(x) - 1;
  const double factor = 1 / (1 + std::abs(x.back()));
  for (Index i = 0; i < dimension; ++i) {
    for (Index k = 0; k < dimension; ++k) basis[i * dimension + k] = (i == k ? 1 : 0) - factor * x[i] * x[k];
    basis[dimension * dimension + i] = -std::copysign(1, x.back()) * x[i];
  }
}

// Calls visit(basis, row, column) for each free variable with a stored basis, with its first derivative coordinate and
// coefficient, and visit_identity(row, column, count) for each other free run.
void for_each_basis(const VariableLayout& layout, ConstSpan bases, const auto& visit, const auto& visit_identity) {
  for (const VariableRun& run : layout.runs()) {
    const Index size = run.space.point_size;
    const Index dimension = run.space.dimension;
    if (run.is_constant) continue;
    if (run.embedding_offset < 0) visit_identity(run.derivative_offset, run.coefficient_offset, run.count * dimension);
    linalg::parallel_for_each(run.embedding_offset < 0 ? 0 : run.count, 4 * size * dimension, [&](Index i) {
      visit(as_row_matrix(bases.subspan(run.embedding_offset + i * size * dimension), size, dimension),
            run.derivative_offset + i * size, run.coefficient_offset + i * dimension);
    });
  }
}

}  // namespace

ModelEvaluator::ModelEvaluator(const VariableLayout& layout)
    : Evaluator(layout.has_euclidean_derivatives() ? Derivatives::euclidean : Derivatives::riemannian),
      layout_(layout),
      gradient_(layout.dimension()) {}

void ModelEvaluator::move_to(ConstSpan x) {
  x_ = x;
  has_coefficients_ = has_bases_ = false;
}

void ModelEvaluator::compute_manifold_bases(const VariableRun& run, std::unique_ptr<TangentSpace>& space) {
  const auto manifold = run.space.manifold ? run.space.manifold : run.space.make_group(1);
  if (!space) space = manifold->make_tangent_space();
  const Index size = run.space.point_size;
  const Index dimension = run.space.dimension;
  Eigen::VectorXd gradient(size);
  for (Index i = 0; i < run.count; ++i) {
    space->move_to(x_.subspan(run.point_offset + i * size, size));
    const Vector basis = compute_tangent_basis(*manifold, *space).vectors;
    const Index offset = run.embedding_offset + i * size * dimension;
    for (Index k = 0; k < dimension; ++k) {
      const ConstSpan v = ConstSpan(basis).subspan(k * manifold->tangent_size(), manifold->tangent_size());
      as_row_matrix(Span(embeddings_).subspan(offset), size, dimension).col(k) = as_vector(space->embed(v));
      space->invert_gradient(v, as_span(gradient));
      as_row_matrix(Span(dual_bases_).subspan(offset), size, dimension).col(k) = gradient;
    }
  }
}

ConstSpan ModelEvaluator::get_embeddings() {
  if (layout_.embedding_size() == 0 || std::exchange(has_bases_, true)) return embeddings_;
  if (embeddings_.empty()) require_memory(16 * static_cast<double>(layout_.embedding_size()), "the tangent bases");
  embeddings_.resize(layout_.embedding_size());
  dual_bases_.resize(layout_.has_euclidean_derivatives() ? embeddings_.size() : 0);
  run_spaces_.resize(layout_.runs().size());
  for (Index r = 0; const VariableRun& run : layout_.runs()) {
    const Index size = run.space.point_size;
    const Index basis_size = size * run.space.dimension;
    if (run.space.kind == VariableSpace::Kind::unit_vector) {
      double* const bases = embeddings_.data() + run.embedding_offset;
      linalg::parallel_for_each(run.count, 4 * basis_size, [&](Index i) {
        compute_sphere_basis(x_.subspan(run.point_offset + i * size, size), bases + i * basis_size);
      });
      if (!dual_bases_.empty()) std::copy_n(bases, run.count * basis_size, dual_bases_.begin() + run.embedding_offset);
    } else if (run.embedding_offset >= 0) {
      compute_manifold_bases(run, run_spaces_[r]);
    }
    ++r;
  }
  return embeddings_;
}

ConstSpan ModelEvaluator::get_dual_bases() {
  const ConstSpan embeddings = get_embeddings();
  return layout_.has_euclidean_derivatives() ? dual_bases_ : embeddings;
}

void ModelEvaluator::multiply_by_bases(ConstSpan bases, ConstSpan coefficients, Span out) const {
  linalg::fill(out, 0);
  for_each_basis(
      layout_, bases,
      [&](const auto& basis, Index row, Index column) {
        as_vector(out).segment(row, basis.rows()) =
            basis.lazyProduct(as_vector(coefficients).segment(column, basis.cols()));
      },
      [&](Index row, Index column, Index count) {
        linalg::copy(coefficients.subspan(column, count), out.subspan(row));
      });
}

ConstSpan ModelEvaluator::compute_gradient() {
  if (!has_coefficients_) linearize(gradient_, false);
  has_coefficients_ = true;
  return gradient_;
}

// J'J vanishes at a boundary such as that of Positive, where only the curvature of the retraction stops a variable. Its
// positive diagonal is the term of Coleman and Li, "An interior trust region approach for nonlinear minimization
// subject to bounds", 1996. It is zero at a minimum in the interior.
void ModelEvaluator::add_boundary_curvature(linalg::BlockMatrix& matrix) {
  Eigen::VectorXd curvatures;
  for (Index r = 0; const VariableRun& run : layout_.runs()) {
    const Index run_index = r++;
    if (run.is_constant || run.space.kind != VariableSpace::Kind::manifold) continue;
    const Index size = run.space.point_size;
    const Index dimension = run.space.dimension;
    const ConstSpan dual_bases = get_dual_bases();
    TangentSpace& space = *run_spaces_[run_index];
    Eigen::VectorXd column(size);
    if (curvatures.size() == 0) curvatures.setZero(layout_.dimension());
    const Vector zeros(size, 0);
    Vector tangent(run.space.manifold->tangent_size());
    Vector product(tangent.size());
    for (Index i = 0; i < run.count; ++i) {
      const Index offset = run.embedding_offset + i * size * dimension;
      const Index first = run.coefficient_offset + i * dimension;
      const Eigen::VectorXd g = as_row_matrix(dual_bases.subspan(offset), size, dimension)
                                    .lazyProduct(as_vector(gradient_).segment(first, dimension));
      space.move_to(x_.subspan(run.point_offset + i * size, size));
      for (Index k = 0; k < dimension; ++k) {
        column = as_row_matrix(Span(embeddings_).subspan(offset), size, dimension).col(k);
        space.invert_embedding(as_span(column), tangent);
        space.hessian(as_span(g), tangent, zeros, product);
        curvatures[first + k] = std::max(0.0, linalg::dot(tangent, product));
      }
    }
  }
  if (curvatures.size() > 0) matrix.transfer_to_diagonal(as_span(curvatures));
}

std::shared_ptr<const linalg::BlockMatrix> ModelEvaluator::compute_matrix() {
  auto matrix = linearize(gradient_, true);
  has_coefficients_ = true;
  if (layout_.has_euclidean_derivatives()) add_boundary_curvature(*matrix);
  return matrix;
}

void ModelEvaluator::gradient(Span out) { multiply_by_bases(get_dual_bases(), compute_gradient(), out); }

void ModelEvaluator::convert_to_tangent(TangentSpace& space, ConstSpan coefficients, Span tangent) {
  if (!layout_.has_euclidean_derivatives()) return multiply_by_bases(get_embeddings(), coefficients, tangent);
  ambient_vector_.resize(x_.size());
  multiply_by_bases(get_embeddings(), coefficients, ambient_vector_);
  space.invert_embedding(ambient_vector_, tangent);
}

void ModelEvaluator::convert_to_coefficients(TangentSpace& space, ConstSpan tangent, Span coefficients) {
  ConstSpan gradient = tangent;
  if (layout_.has_euclidean_derivatives()) {
    ambient_vector_.resize(x_.size());
    space.invert_gradient(tangent, ambient_vector_);
    gradient = ambient_vector_;
  }
  for_each_basis(
      layout_, get_embeddings(),
      [&](const auto& basis, Index row, Index column) {
        as_vector(coefficients).segment(column, basis.cols()) =
            basis.transpose().lazyProduct(as_vector(gradient).segment(row, basis.rows()));
      },
      [&](Index row, Index column, Index count) {
        linalg::copy(gradient.subspan(row, count), coefficients.subspan(column));
      });
}

void ModelEvaluator::measure_variables(Span sizes) {
  for (const VariableRun& run : layout_.runs()) {
    const auto& [kind, size, dimension, translation_size, manifold] = run.space;
    if (run.is_constant) continue;
    const auto x = as_matrix(x_.subspan(run.point_offset), size, run.count);
    auto run_sizes = as_matrix(sizes.subspan(run.coefficient_offset), dimension, run.count);
    if (kind == VariableSpace::Kind::vector) {
      run_sizes = x.cwiseAbs();
      continue;
    }
    linalg::parallel_for_each(run.count, 4 * dimension, [&](Index i) {
      run_sizes.col(i).setOnes();
      run_sizes.col(i).head(run.space.translation_size).setConstant(x.col(i).tail(run.space.translation_size).norm());
    });
    for (Index i = 0; kind == VariableSpace::Kind::manifold && i < run.count; ++i) {
      const auto dual_basis =
          as_row_matrix(get_dual_bases().subspan(run.embedding_offset + i * size * dimension), size, dimension);
      run_sizes.col(i) = dual_basis.cwiseAbs().transpose().lazyProduct(x.col(i).cwiseAbs()).cwiseMax(1);
    }
  }
}

}  // namespace ridable
