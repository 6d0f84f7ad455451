#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/common/sphere_product.hpp>
#include <ridable/manifolds/euclidean.hpp>
#include <ridable/manifolds/positive.hpp>
#include <ridable/manifolds/power.hpp>
#include <ridable/terms/variable_layout.hpp>

#include <algorithm>

namespace ridable {
namespace {

using Kind = VariableSpace::Kind;

class ConstantTangentSpace : public TangentSpace {
 public:
  void project(Span v) override { linalg::fill(v, 0); }
  void retract(ConstSpan /*v*/, double /*t*/, Span out) override { linalg::copy(point(), out); }
  ConstSpan embed(ConstSpan /*v*/) override {
    zeros_.resize(point().size());
    return zeros_;
  }
  void gradient(ConstSpan /*g*/, Span out) override { project(out); }
  void invert_embedding(ConstSpan /*w*/, Span out) override { project(out); }
  void invert_gradient(ConstSpan /*v*/, Span out) override { project(out); }
  void hessian(ConstSpan /*g*/, ConstSpan /*v*/, ConstSpan /*h*/, Span out) override { project(out); }
  void exp(ConstSpan v, double t, Span out) override { retract(v, t, out); }
  void log(ConstSpan /*y*/, Span out) override { project(out); }

 private:
  std::vector<double> zeros_;
};

// A single point. Its one tangent coordinate is always zero.
class ConstantManifold : public Manifold {
 public:
  explicit ConstantManifold(ConstSpan point)
      : Manifold({.layout = {.rows = std::ssize(point)}, .tangent_size = 1}), point_(std::from_range, point) {}

  std::string name() const override { return "Constant"; }
  std::unique_ptr<TangentSpace> make_tangent_space() const override { return std::make_unique<ConstantTangentSpace>(); }
  void random_point(Random& /*random*/, Span out) const override { normalize(out); }
  void normalize(Span x) const override { linalg::copy(point_, x); }
  double constraint_error(ConstSpan x) const override { return (as_vector(x) - as_vector(point_)).norm(); }

 private:
  std::vector<double> point_;
};

std::shared_ptr<const Manifold> make_run_manifold(const VariableRun& run, ConstSpan point) {
  const VariableSpace& space = run.space;
  const Layout layout{.rows = space.point_size, .columns = run.count};
  if (run.is_constant) return std::make_shared<ConstantManifold>(point.subspan(run.point_offset, layout.size()));
  if (space.manifold)
    return run.count == 1 ? space.manifold : std::make_shared<PowerManifold>(space.manifold, run.count);
  if (space.kind == Kind::group) return space.make_group(run.count);
  if (space.kind == Kind::unit_vector) return std::make_shared<SphereProductManifold>(layout);
  return std::make_shared<EuclideanManifold>(layout, TypicalLength{std::sqrt(layout.size())});
}

}  // namespace

VariableLayout::VariableLayout(std::vector<VariableRun> runs, bool requires_euclidean_derivatives)
    : runs_(std::move(runs)),
      has_euclidean_derivatives_(
          requires_euclidean_derivatives ||
          std::ranges::any_of(runs_, [](const VariableRun& run) { return run.space.kind == Kind::manifold; })) {
  Index point_size = 0;
  Index derivative_size = 0;
  for (VariableRun& run : runs_) {
    const VariableSpace& space = run.space;
    run.point_offset = std::exchange(point_size, point_size + run.count * space.point_size);
    run.derivative_offset = has_euclidean_derivatives_ ? run.point_offset : derivative_size;
    run.coefficient_offset = dimension_;
    derivative_size +=
        run.is_constant ? 1 : run.count * (space.kind == Kind::group ? space.dimension : space.point_size);
    dimension_ += run.is_constant ? 0 : run.count * space.dimension;
    if (space.kind == Kind::vector || (space.kind == Kind::group && !has_euclidean_derivatives_)) continue;
    run.embedding_offset = embedding_size_;
    embedding_size_ += run.count * space.point_size * space.dimension;
  }
}

std::shared_ptr<const Manifold> VariableLayout::make_manifold(ConstSpan point) const {
  if (runs_.size() == 1) return make_run_manifold(runs_.front(), point);
  std::vector<std::shared_ptr<const Manifold>> factors;
  factors.reserve(runs_.size());
  for (const VariableRun& run : runs_) factors.push_back(make_run_manifold(run, point));
  return std::make_shared<ProductManifold>(factors);
}

VariableSpace make_manifold_space(std::shared_ptr<const Manifold> manifold) {
  const bool is_flat = dynamic_cast<const EuclideanManifold*>(manifold.get()) != nullptr;
  return {.kind = is_flat ? Kind::vector : Kind::manifold,
          .point_size = static_cast<int>(manifold->point_size()),
          .dimension = static_cast<int>(manifold->dimension()),
          .manifold = std::move(manifold)};
}

std::vector<VariableRun> split_into_variables(const std::shared_ptr<const Manifold>& manifold) {
  if (const auto* const product = dynamic_cast<const ProductManifold*>(manifold.get())) {
    std::vector<VariableRun> runs;
    for (const ProductManifold::Factor& factor : product->factors()) {
      for (const VariableRun& run : split_into_variables(factor.manifold)) {
        if (runs.empty() || runs.back().space != run.space) runs.push_back({run.space});
        runs.back().count += run.count;
      }
    }
    return runs;
  }
  if (dynamic_cast<const EuclideanManifold*>(manifold.get()) != nullptr) {
    return {{make_variable_space<double>(), manifold->point_size()}};
  }
  if (dynamic_cast<const Positive*>(manifold.get()) != nullptr) {
    return {{make_manifold_space(std::make_shared<Positive>(1)), manifold->point_size()}};
  }
  if (dynamic_cast<const SphereProductManifold*>(manifold.get()) != nullptr) {
    const Index count = manifold->point_size() - manifold->dimension();
    const auto size = static_cast<int>(manifold->point_size() / count);
    return {{{Kind::unit_vector, size, size - 1}, count}};
  }
  return {{make_manifold_space(manifold), 1}};
}

}  // namespace ridable
