#pragma once

#include <ridable/framework/functions.hpp>
#include <ridable/framework/parallel_batches.hpp>

#include <optional>
#include <tuple>

namespace ridable {

/// Calls the functions, with the result of `prepare` at the point if there is a `Shared` type. The arguments
/// must outlive it.
template <class M, class... Shared>
class FunctionEvaluator : public Evaluator, protected ParallelBatches, EuclideanPreconditioner {
 public:
  using Prepare = std::function<std::tuple<Shared...>(PointView<M>)>;

  /// `derives_batches` means that a derived class overrides the methods of ParallelBatches.
  FunctionEvaluator(const M& manifold, const Functions<M, Shared...>& functions, const Prepare* prepare = nullptr,
                    bool derives_batches = false)
      : ParallelBatches(functions.mini_batches.grain_size, derives_batches || functions.mini_batches.gradient),
        manifold_(manifold),
        functions_(functions),
        prepare_(prepare) {}

  void move_to(ConstSpan x) override {
    x_ = x;
    shared_.reset();
  }

  double cost() override {
    if (!functions_.cost) return batch_cost(x_, list_all_terms());
    return std::apply([&](auto&... shared) { return functions_.cost(manifold_.view(x_), shared...); }, get_shared());
  }

  void gradient(Span out) override {
    if (functions_.gradient) return write_output(functions_.gradient, gradient_check_, out);
    batches_.gradient ? batch_gradient(x_, list_all_terms(), out) : Evaluator::gradient(out);
  }

  void hessian(ConstSpan v, Span out) override {
    if (functions_.hessian) return write_output(functions_.hessian, hessian_check_, out, v);
    batches_.hessian ? batch_hessian(x_, v, list_all_terms(), out) : Evaluator::hessian(v, out);
  }

  void rough_hessian(ConstSpan v, Span out) override {
    functions_.rough_hessian ? write_output(functions_.rough_hessian, rough_hessian_check_, out, v) : hessian(v, out);
  }

  bool certifies(double tolerance) override {
    const auto call = [&](auto&... shared) { return functions_.certifies(manifold_.view(x_), shared..., tolerance); };
    return functions_.certifies && std::apply(call, get_shared());
  }

  void list_symmetries(Vector& directions) override {
    directions.resize(functions_.symmetries.count * x_.size());
    for (Index k = 0; k < functions_.symmetries.count; ++k) {
      const Span out = Span(directions).subspan(k * x_.size(), x_.size());
      require_output_assigned(out, "symmetries.direction",
                              [&] { functions_.symmetries.direction(manifold_.view(x_), k, view_output(out)); });
    }
  }

  bool has_separate_cost() const override { return sizeof...(Shared) == 0; }
  std::optional<GradientScale> scale() override { return functions_.scale; }
  MiniBatches* mini_batches() override { return batches_.gradient ? this : nullptr; }
  EuclideanPreconditioner* preconditioner() override { return functions_.preconditioner ? this : nullptr; }

 private:
  void precondition(ConstSpan g, Span out) override {
    write_output(functions_.preconditioner, preconditioner_check_, out, g);
  }

  Index terms() const override { return batches_.term_count; }

  double compute_partition_cost(int /*partition*/, ConstSpan x, Indices indices) override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): the default throws Unsupported
    return batches_.cost ? batches_.cost(manifold_.view(x), indices) : MiniBatches::batch_cost(x, indices);
  }

  void compute_partition_gradient(int /*partition*/, ConstSpan x, Indices indices, Span out) override {
    batches_.gradient(manifold_.view(x), indices, view_output(out));
  }

  void compute_partition_hessian(int /*partition*/, ConstSpan x, ConstSpan v, Indices indices, Span out) override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): as above
    if (!batches_.hessian) return MiniBatches::batch_hessian(x, v, indices, out);
    batches_.hessian(manifold_.view(x), manifold_.view(v), indices, view_output(out));
  }

  OutputView<M> view_output(Span out) const { return make_checked_view(manifold_.view(out)); }

  std::tuple<Shared...>& get_shared() {
    if (!shared_) {
      if constexpr (sizeof...(Shared) == 0) shared_.emplace();
      if constexpr (sizeof...(Shared) == 1) shared_.emplace((*prepare_)(manifold_.view(x_)));
    }
    return *shared_;
  }

  void write_output(const auto& function, OutputCheck& check, Span out, auto... directions) {
    const auto call = [&](auto&... shared) {
      function(manifold_.view(x_), manifold_.view(directions)..., shared..., view_output(out));
    };
    check.call(out, [&] { std::apply(call, get_shared()); });
  }

  const M& manifold_;
  const Functions<M, Shared...>& functions_;
  const BatchFunctions<M>& batches_ = functions_.mini_batches;
  const Prepare* prepare_;
  ConstSpan x_;
  std::optional<std::tuple<Shared...>> shared_;
  OutputCheck gradient_check_{"gradient"};
  OutputCheck hessian_check_{"hessian"};
  OutputCheck rough_hessian_check_{"rough_hessian"};
  OutputCheck preconditioner_check_{"preconditioner"};
};

}  // namespace ridable
