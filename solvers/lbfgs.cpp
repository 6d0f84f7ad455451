#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/solvers/common/line_search.hpp>
#include <ridable/solvers/lbfgs.hpp>
#include <ridable/solvers/trust_region.hpp>

#include <algorithm>
#include <vector>

namespace ridable {
namespace {

class LbfgsStepper : public Stepper {
 public:
  LbfgsStepper(Run& run, Index history_size) : run_(run), pairs_(history_size) {
    const Index size = std::ssize(direction_);
    const Index stride = (size + 7) / 8 * 8;  // keeps each vector aligned to a cache line
    Span storage = run.allocate(2 * stride * history_size);
    for (CurvaturePair& pair : pairs_) {
      pair = {storage.first(size), storage.subspan(stride, size)};
      storage = storage.subspan(2 * stride);
    }
  }

  bool step() override {
    const double slope = compute_direction();
    const double t = line_search_.take_step(direction_, slope, pair_count_ > 0 ? 1 : 0);
    if (t > 0) {
      store_curvature_pair(t, slope);
      return true;
    }
    // If the line search failed with a nonempty history, clear it and retry.
    return std::exchange(pair_count_, 0) > 0;
  }

  void restart() override { pair_count_ = 0; }

  // The pairs describe the Hessian, whatever the preconditioner, but the scale of the initial matrix does not.
  void on_preconditioner_change() override {
    if (pair_count_ == 0) return;
    const CurvaturePair& pair = pairs_.front();
    inverse_curvature_ = pair.sy / linalg::dot(pair.y, run_.precondition(pair.y, scratch_));
    if (!(inverse_curvature_ > 0 && inverse_curvature_ < infinity)) restart();
  }

 private:
  // A step s and the corresponding gradient change y.
  struct CurvaturePair {
    Span s;
    Span y;
    double sy = 0;
    double alpha = 0;
  };

  // The two-loop recursion, with each update fused with the next inner product. Returns <gradient, direction>.
  double compute_direction() {
    const ConstSpan g = run_.current().gradient();
    const Span q = direction_;
    double inner_product = linalg::axpby_dot(-1, g, 0, g, q, pair_count_ > 0 ? pairs_[0].s : g);
    for (Index k = 0; k < pair_count_; ++k) {
      CurvaturePair& pair = pairs_[k];
      pair.alpha = inner_product / pair.sy;
      const ConstSpan next_vector = k + 1 < pair_count_ ? pairs_[k + 1].s : pair.y;
      inner_product = linalg::axpby_dot(-pair.alpha, pair.y, 1, q, q, next_vector);
    }

    if (is_preconditioned_) run_.current().project(q);
    const ConstSpan z = run_.precondition(q, scratch_);
    is_preconditioned_ = z.data() != q.data();
    inner_product = linalg::axpby_dot(pair_count_ > 0 ? inverse_curvature_ : 1, z, 0, z, q,
                                      pair_count_ > 0 ? pairs_[pair_count_ - 1].y : g);

    for (Index k = pair_count_ - 1; k >= 0; --k) {
      const CurvaturePair& pair = pairs_[k];
      inner_product =
          linalg::axpby_dot(pair.alpha - inner_product / pair.sy, pair.s, 1, q, q, k > 0 ? pairs_[k - 1].y : g);
    }
    run_.current().space().project(q);
    return inner_product;
  }

  void store_curvature_pair(double t, double slope) {
    CurvaturePair& pair = pairs_.back();
    pair_count_ = std::min(pair_count_, std::ssize(pairs_) - 1);
    // The update is unchanged if both vectors are divided by t.
    std::swap(pair.s, direction_);
    linalg::axpby(1 / t, run_.current().gradient(), -1 / t, run_.trial().gradient(), pair.y);
    run_.current().space().project(pair.s);
    run_.current().space().project(pair.y);
    const auto [sy, yy] = linalg::multi_dot(pair.y, pair.s, run_.precondition(pair.y, scratch_));
    // A pair with <s, y> <= 0 would make the approximation indefinite. One from a step that ended at its maximum
    // length, with under a tenth of the change of slope that Wolfe's condition requires, would make it nearly singular.
    if (!(t * sy > -slope / 100 && yy > 0)) return;
    pair.sy = sy;
    inverse_curvature_ = sy / yy;
    std::ranges::rotate(pairs_, pairs_.end() - 1);
    ++pair_count_;
  }

  Run& run_;
  LineSearch line_search_{run_, {.use_exact_step = true}};
  Span direction_ = run_.allocate_tangent();
  Span scratch_ = run_.allocate_tangent();
  std::vector<CurvaturePair> pairs_;  // newest first
  Index pair_count_ = 0;
  double inverse_curvature_ = 1;
  bool is_preconditioned_ = false;
};

// Conjugate directions would minimize a quadratic in `dimension` steps. A run that takes several times as many is too
// ill-conditioned for a limited memory.
class NewtonFallbackStepper : public Stepper {
 public:
  NewtonFallbackStepper(Run& run, Index history_size)
      : run_(run), stepper_(std::make_unique<LbfgsStepper>(run, history_size)) {}

  bool step() override {
    if (remaining_step_count_-- == 0) {
      RunState::from(run_).refresh();
      stepper_ = TrustRegion().start(run_);
    }
    return stepper_->step();
  }

  void restart() override { stepper_->restart(); }
  void on_preconditioner_change() override { stepper_->on_preconditioner_change(); }

 private:
  Run& run_;
  std::unique_ptr<Stepper> stepper_;
  Index remaining_step_count_ = 50 + 3 * run_.problem().manifold().dimension();
};

}  // namespace

Lbfgs::Lbfgs(const Options& options) : options_(options) {
  require(options.memory >= 1 && options.memory <= 1000, "lbfgs: memory must be in [1, 1000], got {}", options.memory);
}

std::unique_ptr<Stepper> Lbfgs::start(Run& run) const {
  if (options_.fallback) return std::make_unique<NewtonFallbackStepper>(run, options_.memory);
  return std::make_unique<LbfgsStepper>(run, options_.memory);
}

[[gnu::cold]] void register_lbfgs(Registry& registry) {
  registry.add_solver<Lbfgs>(
      "Limited-memory BFGS; usually the fewest gradient evaluations",
      {{"memory", &Lbfgs::Options::memory, "the number of stored curvature pairs"},
       {"fallback", &Lbfgs::Options::fallback, "change to trust-region if convergence is slow"}});
}

}  // namespace ridable
