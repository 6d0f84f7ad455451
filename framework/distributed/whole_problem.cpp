#include <ridable/framework/distributed/whole_problem.hpp>

namespace ridable {
namespace {

// The point is sent with the first request after move_to(), and each rank keeps it.
class WholeEvaluator : public Evaluator, LineRestriction, MiniBatches, EuclideanPreconditioner {
 public:
  using Method = PartitionServer::Method;

  WholeEvaluator(PartitionServer& server, Index index, std::vector<Index>& free_indices)
      : Evaluator(server.get_evaluator(index).derivatives()),
        server_(server),
        local_(server.get_evaluator(index)),
        index_(index),
        free_indices_(free_indices) {}
  ~WholeEvaluator() override { free_indices_.push_back(index_); }
  WholeEvaluator(const WholeEvaluator&) = delete;
  WholeEvaluator& operator=(const WholeEvaluator&) = delete;

  void move_to(ConstSpan x) override { unsent_point_ = x; }
  double cost() override { return submit_for_scalar({.method = Method::cost}); }

  void gradient(Span out) override {
    if (!submit({.method = Method::gradient}, out)) Evaluator::gradient(out);
  }

  void hessian(ConstSpan v, Span out) override {
    if (!submit({.method = Method::hessian, .vector = v}, out)) Evaluator::hessian(v, out);
  }

  void rough_hessian(ConstSpan v, Span out) override {
    if (!submit({.method = Method::rough_hessian, .vector = v}, out)) Evaluator::hessian(v, out);
  }

  std::optional<GradientScale> scale() override {
    std::array<double, 2> values{};
    if (!submit({.method = Method::scale}, values)) return std::nullopt;
    return GradientScale{values[0], values[1]};
  }

  bool certifies(double tolerance) override {
    return is_collective() && submit({.method = Method::certifies, .scalar = tolerance}, {});
  }

  void remove_symmetries(Span v) override { get_local().remove_symmetries(v); }
  void list_symmetries(Vector& directions) override { get_local().list_symmetries(directions); }
  bool has_separate_cost() const override { return local_.has_separate_cost(); }
  EuclideanPreconditioner* preconditioner() override { return local_.preconditioner() != nullptr ? this : nullptr; }

  LineRestriction* line_restriction() override {
    return is_collective() && local_.line_restriction() != nullptr ? this : nullptr;
  }

  MiniBatches* mini_batches() override { return submit({.method = Method::terms}, {&term_count_, 1}) ? this : nullptr; }

  Evaluator& get_local() {
    if (!unsent_point_.empty()) submit({.method = Method::move_to}, {});
    return local_;
  }

 private:
  void precondition(ConstSpan g, Span out) override { get_local().preconditioner()->precondition(g, out); }

  double best_step(ConstSpan direction, double slope) override {
    return submit_for_scalar({.method = Method::best_step, .scalar = slope, .vector = direction});
  }

  void slide_to(ConstSpan x, double step) override {
    unsent_point_ = x;
    submit({.method = Method::slide_to, .scalar = step}, {});
  }

  Index terms() const override { return static_cast<Index>(term_count_); }

  void batch_gradient(ConstSpan x, std::span<const Index> batch, Span out) override {
    submit({.method = Method::batch_gradient, .vector = x, .batch = batch}, out);
  }

  bool is_collective() const { return server_.get_partition().is_collective; }

  bool submit(PartitionServer::Request request, Span out) {
    request.evaluator_index = index_;
    request.creates_evaluator = std::exchange(is_new_, false);
    request.point = std::exchange(unsent_point_, {});
    return server_.submit_request(request, out);
  }

  double submit_for_scalar(const PartitionServer::Request& request) {
    double value = 0;
    submit(request, {&value, 1});
    return value;
  }

  PartitionServer& server_;
  Evaluator& local_;
  Index index_;
  std::vector<Index>& free_indices_;
  bool is_new_ = true;
  ConstSpan unsent_point_;
  double term_count_ = 0;
};

class WholeProblem : public Problem {
 public:
  WholeProblem(const Problem& problem, PartitionServer& server) : problem_(problem), server_(server) {}

  const Manifold& manifold() const override { return problem_.manifold(); }
  const Constraints* constraints() const override { return problem_.constraints(); }
  const Penalty* penalty() const override { return problem_.penalty(); }
  bool is_smooth() const override { return problem_.is_smooth(); }
  double distance(ConstSpan x, ConstSpan y) const override { return problem_.distance(x, y); }
  std::string preferred_solver() const override { return problem_.preferred_solver(); }

  // Indices are reused, so that a destructor needs no message and the other ranks keep few evaluators.
  std::unique_ptr<Evaluator> make_evaluator() const override {
    if (free_indices_.empty()) free_indices_.push_back(index_count_++);
    const Index index = free_indices_.back();
    free_indices_.pop_back();
    server_.create_evaluator(index);
    return std::make_unique<WholeEvaluator>(server_, index, free_indices_);
  }

  std::unique_ptr<Preconditioner> make_preconditioner() const override {
    return server_.get_partition().is_collective ? problem_.make_preconditioner() : nullptr;
  }

  void start(Random& random, Span out) const override {
    if (!server_.get_partition().is_collective) return problem_.start(random, out);
    server_.set_random(random);
    server_.submit_request({.method = PartitionServer::Method::start}, out);
  }

 private:
  const Problem& problem_;
  PartitionServer& server_;
  mutable std::vector<Index> free_indices_;
  mutable Index index_count_ = 0;
};

}  // namespace

std::unique_ptr<Problem> make_whole_problem(const Problem& problem, PartitionServer& server) {
  return std::make_unique<WholeProblem>(problem, server);
}

Evaluator& get_local_evaluator(Evaluator& evaluator) {
  auto* const whole_evaluator = dynamic_cast<WholeEvaluator*>(&evaluator);
  return whole_evaluator != nullptr ? whole_evaluator->get_local() : evaluator;
}

}  // namespace ridable
