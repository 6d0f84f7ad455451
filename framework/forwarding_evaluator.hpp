#pragma once

#include <ridable/framework/evaluator.hpp>

#include <memory>
#include <utility>

namespace ridable {

/// An Evaluator that forwards every call to another, so that a wrapper overrides only what it changes.
class ForwardingEvaluator : public Evaluator {
 public:
  /// A wrapper with a `modified` cost forwards only move_to(), cost(), gradient() and hessian(). The goal, certificate,
  /// symmetries, scale and optional interfaces of the wrapped evaluator do not apply to another cost.
  enum class Cost { unchanged, modified };

  ForwardingEvaluator(std::unique_ptr<Evaluator> wrapped, Cost cost)
      : Evaluator(wrapped->derivatives()), wrapped_(std::move(wrapped)), is_unchanged_(cost == Cost::unchanged) {}

  void move_to(ConstSpan x) override { wrapped_->move_to(x); }
  double cost() override { return wrapped_->cost(); }

  void gradient(Span out) override {
    wrapped_->gradient(out);
    if (!wrapped_->has_gradient()) Evaluator::gradient(out);
  }

  void hessian(ConstSpan v, Span out) override {
    wrapped_->hessian(v, out);
    if (!wrapped_->has_hessian()) Evaluator::hessian(v, out);
  }

  void rough_hessian(ConstSpan v, Span out) override {
    if (!is_unchanged_) return hessian(v, out);
    wrapped_->rough_hessian(v, out);
    if (!wrapped_->has_hessian()) Evaluator::hessian(v, out);
  }

  void remove_symmetries(Span v) override {
    if (is_unchanged_) wrapped_->remove_symmetries(v);
  }

  void list_symmetries(Vector& directions) override {
    if (is_unchanged_) wrapped_->list_symmetries(directions);
  }

  std::optional<bool> reached_goal() override { return is_unchanged_ ? wrapped_->reached_goal() : std::nullopt; }
  bool certifies(double tolerance) override { return is_unchanged_ && wrapped_->certifies(tolerance); }
  std::optional<GradientScale> scale() override { return is_unchanged_ ? wrapped_->scale() : std::nullopt; }
  LineRestriction* line_restriction() override { return is_unchanged_ ? wrapped_->line_restriction() : nullptr; }
  BlockMinimization* block_minimization() override { return is_unchanged_ ? wrapped_->block_minimization() : nullptr; }
  MiniBatches* mini_batches() override { return is_unchanged_ ? wrapped_->mini_batches() : nullptr; }
  EuclideanPreconditioner* preconditioner() override { return is_unchanged_ ? wrapped_->preconditioner() : nullptr; }
  GaussNewtonModel* gauss_newton_model() override { return is_unchanged_ ? wrapped_->gauss_newton_model() : nullptr; }

 private:
  std::unique_ptr<Evaluator> wrapped_;
  bool is_unchanged_;
};

}  // namespace ridable
