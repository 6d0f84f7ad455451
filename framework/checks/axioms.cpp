// The checks assume no embedding: they relate points and tangent vectors only through the manifold's operations.
#include <ridable/framework/base/error.hpp>
#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/checks/axioms.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>
#include <cmath>

namespace ridable {
namespace {

using linalg::dot;
using linalg::norm;

constexpr double identity_tolerance = 1e-11;          // relative tolerance for exact identities
constexpr double finite_difference_tolerance = 1e-5;  // relative tolerance for finite-difference comparisons
constexpr int drift_step_count = 10'000;
constexpr Index max_rank_probe_count = 1000;

using Curve = void (TangentSpace::*)(ConstSpan v, double t, Span out);

// Output buffers start as NaN, so that an entry that an operation does not write fails every comparison.
Vector make_nan_vector(Index size) { return Vector(size, not_a_number); }

Vector subtract_vectors(ConstSpan a, ConstSpan b) {
  Vector difference(a.size());
  linalg::axpby(1, a, -1, b, difference);
  return difference;
}

double compute_difference_norm(ConstSpan a, ConstSpan b) { return norm(subtract_vectors(a, b)); }

Vector make_gaussian_vector(Random& random, Index size, double standard_deviation = 1) {
  Vector entries(size);
  random.fill_normal(entries, standard_deviation);
  return entries;
}

// f(x + d) = <g, d> + <d, H d> / 2 around a point x, where H is a diagonal matrix plus u u'.
class QuadraticFunction {
 public:
  QuadraticFunction(Random& random, Index size, double length_scale)
      : g_(make_gaussian_vector(random, size, 1 / length_scale)),
        diagonal_(make_gaussian_vector(random, size, 1 / (length_scale * length_scale))),
        u_(make_gaussian_vector(random, size, 1 / (length_scale * std::sqrt(size)))) {}

  double compute_cost(ConstSpan d) const { return dot(g_, d) + dot(d, apply_hessian(d)) / 2; }
  ConstSpan gradient() const { return g_; }

  Vector apply_hessian(ConstSpan d) const {
    Vector product(d.size());
    as_vector(product) = as_vector(diagonal_).cwiseProduct(as_vector(d));
    linalg::axpy(dot(u_, d), u_, product);
    return product;
  }

 private:
  Vector g_, diagonal_, u_;
};

// Checks the axioms at one random point x, with random unit tangent vectors v and w.
class AxiomChecker {
 public:
  AxiomChecker(const Manifold& manifold, Random& random, std::vector<std::string>& violations)
      : manifold_(manifold), random_(random), violations_(violations) {
    manifold.random_point(random, x_);
    space_->move_to(x_);
    space_->random_direction(random, v_);
    space_->random_direction(random, w_);
  }

  void check_points() {
    check_condition(is_on_manifold(x_), "random_point returns a point that is not on the manifold");
    Vector y = x_;
    manifold_.normalize(y);
    check_condition(is_same_point(y, x_), "normalize moves a point that is on the manifold");

    const Vector noise = make_gaussian_vector(random_, std::ssize(y), 1e-7 * norm(x_));
    linalg::axpby(1, x_, 1, noise, y);
    manifold_.normalize(y);
    check_condition(is_on_manifold(y) && compute_difference_norm(y, x_) <= 100 * norm(noise),
                    "normalize does not return a nearby point of the manifold");
  }

  void check_projection() {
    const Vector a = make_gaussian_vector(random_, manifold_.tangent_size());
    const Vector b = make_gaussian_vector(random_, manifold_.tangent_size());
    const Vector pa = compute_projection(a);
    const Vector pb = compute_projection(b);
    const double magnitude = norm(a) + norm(b);
    check_condition(compute_difference_norm(compute_projection(subtract_vectors(a, b)), subtract_vectors(pa, pb)) <=
                        identity_tolerance * magnitude,
                    "project is not linear");
    check_condition(compute_difference_norm(compute_projection(pa), pa) <= identity_tolerance * magnitude,
                    "project is not idempotent");
    check_condition(std::abs(dot(pa, b) - dot(a, pb)) <= identity_tolerance * magnitude * magnitude,
                    "project is not self-adjoint");
    check_condition(has_expected_rank(), "the rank of project is not the manifold's dimension");
  }

  void check_transport() {
    const Vector velocity = compute_embedding(w_);
    const auto is_continuous_transport = [&](double t) {
      Vector y = make_nan_vector(manifold_.point_size());
      const auto nearby_space = manifold_.make_tangent_space();
      nearby_space->move_from(*space_, v_, t, y);
      Vector transported = w_;
      nearby_space->project(transported);
      return compute_difference_norm(transported, w_) <= 1e-3 &&
             compute_difference_norm(nearby_space->embed(transported), velocity) <= 1e-3 * norm(velocity);
    };
    check_condition(is_satisfied_for_any_step(is_continuous_transport), "project is not a continuous vector transport");
  }

  void check_move_from() {
    const Vector expected_point = compute_curve_point(&TangentSpace::retract, get_step_size());
    Vector y = make_nan_vector(manifold_.point_size());
    const auto space = manifold_.make_tangent_space();
    space->move_from(*space_, v_, get_step_size(), y);
    check_condition(is_same_point(y, expected_point) && space->point().data() == y.data(),
                    "move_from does not set the base point to the result of retract");
    check_condition(space_->is_valid() && space->is_valid(), "is_valid rejects a point of the manifold");
  }

  void check_representative() {
    Vector y = x_;
    const bool is_quotient = manifold_.randomize_representative(random_, y);
    check_condition(
        is_quotient ? is_on_manifold(y) && y != x_ : y == x_,
        "randomize_representative must return true with another point of the manifold, or false with x unchanged");
  }

  void check_component() {
    Vector y = x_;
    const bool has_two_components = manifold_.switch_component(y);
    check_condition(has_two_components ? is_on_manifold(y) && y != x_ : y == x_,
                    "switch_component must return true with another point of the manifold, or false with x unchanged");
  }

  void check_derivatives() {
    const Vector hv = apply_riemannian_hessian(v_);
    const Vector hw = apply_riemannian_hessian(w_);
    const double magnitude = norm(hv) + norm(hw) + compute_curvature_scale();
    check_condition(compute_difference_norm(compute_projection(hv), hv) <= identity_tolerance * magnitude,
                    "the Hessian is not tangent");
    check_condition(std::abs(dot(hv, w_) - dot(v_, hw)) <= identity_tolerance * magnitude,
                    "the Hessian is not symmetric");

    Vector gradient = make_nan_vector(manifold_.tangent_size());
    space_->gradient(f_.gradient(), gradient);
    check_condition(compute_difference_norm(compute_projection(gradient), gradient) <=
                        identity_tolerance * (norm(gradient) + norm(f_.gradient())),
                    "the gradient is not tangent");
    const auto matches_slope = [&](double t) {
      const double cost_difference =
          compute_cost_along(&TangentSpace::retract, t) - compute_cost_along(&TangentSpace::retract, -t);
      return std::abs(cost_difference / (2 * t) - dot(gradient, v_)) <= finite_difference_tolerance * norm(gradient);
    };
    check_condition(manifold_.dimension() == 0 || is_satisfied_for_any_step(matches_slope),
                    "the gradient does not match the first derivative along retract");
  }

  void check_curve(Curve curve, const std::string& name) {
    check_condition(is_same_point(compute_curve_point(curve, 0), x_), name + " moves the point at step 0");
    const Vector y = compute_curve_point(curve, get_step_size());
    check_condition(is_on_manifold(y), name + " leaves the manifold");

    Vector in_place_point = x_;
    (*make_tangent_space(in_place_point).*curve)(v_, get_step_size(), in_place_point);
    check_condition(is_same_point(in_place_point, y), name + " is incorrect if out aliases the base point");

    const Vector velocity = compute_embedding(v_);
    const auto matches_velocity = [&](double t) {
      Vector error = subtract_vectors(compute_curve_point(curve, t), compute_curve_point(curve, -t));
      linalg::axpby(0.5 / t, error, -1, velocity, error);
      return norm(error) <= finite_difference_tolerance * norm(velocity);
    };
    check_condition(is_satisfied_for_any_step(matches_velocity), "the velocity of " + name + " is not embed(v)");

    const Vector hv = apply_riemannian_hessian(v_);
    const auto matches_curvature = [&](double t) {
      const double second_difference =
          (compute_cost_along(curve, t) + compute_cost_along(curve, -t) - 2 * compute_cost_along(curve, 0)) / (t * t);
      return std::abs(second_difference - dot(v_, hv)) <=
             finite_difference_tolerance * (norm(hv) + compute_curvature_scale());
    };
    check_condition(is_satisfied_for_any_step(matches_curvature),
                    "the Hessian does not match the second derivative along " + name + ", which must be second-order");
  }

  void check_drift(Curve curve, const std::string& name) {
    Vector y = x_;
    Vector direction = v_;
    const auto tangent_space = make_tangent_space(y);
    for (int step = 0; step < drift_step_count; ++step) {
      tangent_space->random_direction(random_, direction);
      (*tangent_space.*curve)(direction, manifold_.length_scale() / std::sqrt(drift_step_count), y);
      tangent_space->move_to(y);
    }
    check_condition(is_on_manifold(y), "repeated steps of " + name + " drift off the manifold");
  }

  void check_inverse_embedding() {
    Vector tangent = make_nan_vector(manifold_.tangent_size());
    space_->invert_embedding(compute_embedding(v_), tangent);
    check_condition(compute_difference_norm(tangent, v_) <= finite_difference_tolerance,
                    "invert_embedding does not invert embed");
    Vector gradient = make_nan_vector(manifold_.point_size());
    space_->invert_gradient(v_, gradient);
    space_->invert_embedding(f_.gradient(), tangent);
    check_condition(std::abs(dot(gradient, f_.gradient()) - dot(v_, tangent)) <=
                        finite_difference_tolerance * norm(gradient) * norm(f_.gradient()),
                    "invert_gradient is not the adjoint of invert_embedding");
  }

  void check_log() {
    Vector step = make_nan_vector(manifold_.tangent_size());
    space_->log(x_, step);
    check_condition(norm(step) <= get_distance_tolerance(), "log of the point itself is not zero");
    space_->log(compute_curve_point(&TangentSpace::exp, get_step_size()), step);
    linalg::axpy(-get_step_size(), v_, step);
    check_condition(norm(step) <= get_distance_tolerance(), "log does not invert exp");
  }

  void check_distance() {
    const auto matches_distance = [&](ConstSpan a, ConstSpan b, double expected_distance) {
      return std::abs(manifold_.distance(a, b) - expected_distance) <= get_distance_tolerance();
    };
    check_condition(matches_distance(x_, x_, 0), "the distance from a point to itself is not zero");
    const Vector nearby_point = compute_curve_point(&TangentSpace::retract, get_step_size());
    check_condition(matches_distance(x_, nearby_point, manifold_.distance(nearby_point, x_)),
                    "distance is not symmetric");

    const Vector midpoint = compute_curve_point(&TangentSpace::exp, get_step_size() / 2);
    const Vector endpoint = compute_curve_point(&TangentSpace::exp, get_step_size());
    const double expected_distance = get_step_size() * norm(v_);
    check_condition(matches_distance(x_, endpoint, expected_distance) &&
                        matches_distance(midpoint, endpoint, expected_distance / 2),
                    "distance is not the arc length along exp");
  }

 private:
  void check_condition(bool condition, const std::string& violation) {
    if (!condition && !std::ranges::contains(violations_, violation)) violations_.push_back(violation);
  }

  // The range of steps with small truncation and rounding errors is unknown, so any step may pass. Below 4^-11 length
  // scales, rounding would hide the curvature.
  bool is_satisfied_for_any_step(FunctionRef<bool(double)> predicate) const {
    for (int k = 1; k <= 11; ++k) {
      if (predicate(manifold_.length_scale() * std::pow(0.25, k))) return true;
    }
    return false;
  }

  // The rank of a projection equals its trace. The sum is exact if each probe is a single axis. Otherwise it is a
  // Hutchinson estimate with random signs, whose variance is at most twice the codimension.
  bool has_expected_rank() {
    const Index size = manifold_.tangent_size();
    const Index probe_count = std::min(size, max_rank_probe_count);
    double trace = 0;
    for (Index k = 0; k < probe_count; ++k) {
      Vector probe(size, 0);
      for (Index i = k; i < size; i += probe_count) probe[i] = random_.uniform_index(2) == 0 ? 1 : -1;
      trace += dot(probe, compute_projection(probe));
    }
    const double standard_error = probe_count == size ? 0 : std::sqrt(2 * (size - manifold_.dimension()));
    return std::abs(trace - static_cast<double>(manifold_.dimension())) <= 1e-6 + 10 * standard_error;
  }

  bool is_on_manifold(ConstSpan y) const {
    return linalg::all_finite(y) && manifold_.constraint_error(y) <= identity_tolerance * (1 + norm(y));
  }

  static bool is_same_point(ConstSpan a, ConstSpan b) {
    return compute_difference_norm(a, b) <= identity_tolerance * norm(b);
  }

  // Large enough to measure curvature, and small enough that geodesics are minimizing.
  double get_step_size() const { return 0.3 * std::min(manifold_.length_scale(), 1.0); }
  double get_distance_tolerance() const { return 100 * identity_tolerance * manifold_.length_scale(); }
  double compute_curvature_scale() { return std::pow(norm(compute_embedding(v_)) / manifold_.length_scale(), 2); }

  std::unique_ptr<TangentSpace> make_tangent_space(ConstSpan y) const {
    auto space = manifold_.make_tangent_space();
    space->move_to(y);
    return space;
  }

  Vector compute_projection(Vector a) {
    space_->project(a);
    return a;
  }

  Vector compute_embedding(ConstSpan a) { return {std::from_range, space_->embed(a)}; }

  Vector compute_curve_point(Curve curve, double t) {
    Vector y = make_nan_vector(manifold_.point_size());
    (*space_.*curve)(v_, t, y);
    return y;
  }

  double compute_cost_along(Curve curve, double t) {
    return f_.compute_cost(subtract_vectors(compute_curve_point(curve, t), x_));
  }

  Vector apply_riemannian_hessian(ConstSpan a) {
    Vector product = make_nan_vector(manifold_.tangent_size());
    space_->hessian(f_.gradient(), a, f_.apply_hessian(compute_embedding(a)), product);
    return product;
  }

  const Manifold& manifold_;
  Random& random_;
  std::vector<std::string>& violations_;
  std::unique_ptr<TangentSpace> space_ = manifold_.make_tangent_space();
  Vector x_ = make_nan_vector(manifold_.point_size());
  Vector v_ = make_nan_vector(manifold_.tangent_size());
  Vector w_ = make_nan_vector(manifold_.tangent_size());
  QuadraticFunction f_{random_, manifold_.point_size(), manifold_.length_scale()};
};

void run_if_supported(FunctionRef<void()> check) {
  try {
    check();
  } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch)
    // exp, log, distance and the inverse of embed are optional.
  }
}

}  // namespace

std::vector<std::string> check_axioms(const Manifold& manifold, std::uint64_t seed) {
  std::vector<std::string> violations;
  Random random(seed);
  for (int point_index = 0; point_index < 3; ++point_index) {
    AxiomChecker checker(manifold, random, violations);
    checker.check_points();
    checker.check_projection();
    checker.check_transport();
    checker.check_move_from();
    checker.check_curve(&TangentSpace::retract, "retract");
    checker.check_derivatives();
    run_if_supported([&] { checker.check_curve(&TangentSpace::exp, "exp"); });
    run_if_supported([&] { checker.check_inverse_embedding(); });
    run_if_supported([&] { checker.check_log(); });
    run_if_supported([&] { checker.check_distance(); });
  }
  AxiomChecker drift_checker(manifold, random, violations);
  drift_checker.check_drift(&TangentSpace::retract, "retract");
  run_if_supported([&] { drift_checker.check_drift(&TangentSpace::exp, "exp"); });
  AxiomChecker symmetry_checker(manifold, random, violations);
  symmetry_checker.check_representative();
  symmetry_checker.check_component();
  return violations;
}

}  // namespace ridable
