#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/reparametrization.hpp>
#include <ridable/manifolds/repeatable.hpp>

#include <utility>

namespace ridable {
namespace {

class ReparametrizedTangentSpace : public RepeatableTangents {
 public:
  ReparametrizedTangentSpace(std::unique_ptr<TangentSpace> inner, std::shared_ptr<const Reparametrization> phi,
                             Index point_size, Index inner_point_size)
      : inner_(std::move(inner)), phi_(std::move(phi)), y_(inner_point_size), ambient_vector_(point_size) {}

  std::unique_ptr<TangentSpace> repeated(Index copy_count) const override {
    auto repeated_space = try_repeat_tangent_space(*inner_, copy_count);
    if (!repeated_space) return nullptr;
    return std::make_unique<ReparametrizedTangentSpace>(
        std::move(repeated_space), phi_, copy_count * std::ssize(ambient_vector_), copy_count * std::ssize(y_));
  }

  // Keeps the branch of phi^-1 that the step reaches. Otherwise tangent coordinates would be discontinuous when a step
  // crosses y = 0 in x = y^2, which is frequent near the boundary. y is recomputed from x, so the two cannot drift
  // apart.
  void move_from(TangentSpace& origin, ConstSpan v, double t, Span x) override {
    auto& origin_space = static_cast<ReparametrizedTangentSpace&>(origin);
    origin_space.retract(v, t, x);
    reference_preimage_ = origin_space.workspace_;
    move_to(x);
  }

  bool is_valid() override { return linalg::all_finite(point()); }

  void project(Span v) override { inner_->project(v); }

  void retract(ConstSpan v, double t, Span out) override {
    inner_->retract(v, t / metric_scale_, workspace_);
    phi_->to_outer(workspace_, out);
  }

  ConstSpan embed(ConstSpan v) override {
    phi_->pushforward(y_, v, ambient_vector_);
    linalg::scale(1 / metric_scale_, ambient_vector_, ambient_vector_);
    return ambient_vector_;
  }

  void gradient(ConstSpan g, Span out) override {
    phi_->pullback(y_, g, workspace_);
    inner_->gradient(workspace_, out);
    linalg::scale(1 / metric_scale_, out, out);
  }

  void invert_embedding(ConstSpan w, Span out) override {
    phi_->invert_pushforward(y_, w, out);
    linalg::scale(metric_scale_, out, out);
    inner_->project(out);
  }

  void invert_gradient(ConstSpan v, Span out) override {
    phi_->invert_pullback(y_, v, out);
    linalg::scale(metric_scale_, out, out);
  }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    phi_->pullback(y_, g, workspace_);
    phi_->pullback(y_, h, hessian_workspace_);
    linalg::scale(metric_scale_, hessian_workspace_, hessian_workspace_);
    phi_->add_curvature_term(g, v, hessian_workspace_);
    inner_->hessian(workspace_, v, hessian_workspace_, out);
    linalg::scale(1 / (metric_scale_ * metric_scale_), out, out);
  }

  void exp(ConstSpan v, double t, Span out) override {
    inner_->exp(v, t / metric_scale_, workspace_);
    phi_->to_outer(workspace_, out);
  }

  void log(ConstSpan x, Span out) override {
    phi_->to_inner(x, workspace_);
    phi_->select_nearest_preimage(y_, workspace_);
    inner_->log(workspace_, out);
    linalg::scale(metric_scale_, out, out);
  }

  std::optional<double> extent() const override {
    return inner_->extent().transform([&](double inner_norm) { return metric_scale_ * inner_norm; });
  }

 private:
  void prepare() override {
    phi_->to_inner(point(), y_);
    if (!reference_preimage_.empty()) phi_->select_nearest_preimage(std::exchange(reference_preimage_, {}), y_);
    inner_->move_to(y_);
  }

  std::unique_ptr<TangentSpace> inner_;
  std::shared_ptr<const Reparametrization> phi_;
  double metric_scale_ = phi_->metric_scale();
  Vector y_;
  ConstSpan reference_preimage_;  // nonempty only during move_from()
  Vector workspace_ = Vector(y_.size());
  Vector hessian_workspace_ = Vector(y_.size());
  Vector ambient_vector_;
};

}  // namespace

ReparametrizedManifold::ReparametrizedManifold(std::shared_ptr<const Manifold> inner,
                                               std::shared_ptr<const Reparametrization> phi,
                                               const std::optional<Layout>& layout)
    : Manifold({.layout = layout.value_or(inner->layout()),
                .dimension = inner->dimension(),
                .length_scale = inner->length_scale(),
                .tangent_size = inner->tangent_size()}),
      inner_(std::move(inner)),
      phi_(std::move(phi)) {}

std::unique_ptr<TangentSpace> ReparametrizedManifold::make_tangent_space() const {
  return std::make_unique<ReparametrizedTangentSpace>(inner_->make_tangent_space(), phi_, point_size(),
                                                      inner_->point_size());
}

void ReparametrizedManifold::random_point(Random& random, Span out) const {
  Vector y(inner_->point_size());
  inner_->random_point(random, y);
  phi_->to_outer(y, out);
}

void ReparametrizedManifold::normalize(Span x) const {
  Vector y(inner_->point_size());
  phi_->to_inner(x, y);
  inner_->normalize(y);
  phi_->to_outer(y, x);
}

double ReparametrizedManifold::constraint_error(ConstSpan x) const {
  Vector y(inner_->point_size());
  phi_->to_inner(x, y);
  return inner_->constraint_error(y);
}

}  // namespace ridable
