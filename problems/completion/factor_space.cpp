#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/completion/factor_space.hpp>

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace ridable {
namespace {

class FactorTangentSpace : public TangentSpace {
 public:
  explicit FactorTangentSpace(const FactorSpace& manifold) : manifold_(manifold), velocity_(manifold.point_size()) {}

  void project(Span /*v*/) override {}
  void retract(ConstSpan v, double t, Span out) override { linalg::axpby(1, point(), t, embed(v), out); }

  ConstSpan embed(ConstSpan v) override {
    manifold_.embed_tangent(v, velocity_);
    return velocity_;
  }

  void gradient(ConstSpan g, Span out) override { manifold_.convert_gradient(g, out); }
  void hessian(ConstSpan /*g*/, ConstSpan /*v*/, ConstSpan h, Span out) override { gradient(h, out); }
  std::optional<double> extent() const override { return manifold_.length_scale(); }

 private:
  const FactorSpace& manifold_;
  Vector velocity_;
};

}  // namespace

FactorSpace::FactorSpace(const ObservedEntries& observed_entries, const FactorModel& model)
    : Manifold({.layout = {model.factors.rows(), model.factors.columns(), Field::real, true},
                .dimension = model.factors.size(),
                .length_scale = observed_entries.norm()}),
      observed_entries_(observed_entries) {
  const Index rank = layout().columns;
  Vector gram_diagonals(point_size());
  for (const linalg::Factor factor : linalg::both_factors) {
    systems_.emplace_back(observed_entries.get_matrix(factor), rank, observed_entries.compute_root_mean_square())
        .factor_matrices(observed_entries.get_rows(get_other_factor(factor)).slice(model.factors.values(), rank),
                         observed_entries.get_rows(factor).slice(model.weights.values(), rank), gram_diagonals);
  }
}

std::string FactorSpace::name() const {
  return fmt::format("FactorSpace({} x {}, rank {})", observed_entries_.matrix().rows(),
                     observed_entries_.matrix().columns(), layout().columns);
}

std::unique_ptr<TangentSpace> FactorSpace::make_tangent_space() const {
  return std::make_unique<FactorTangentSpace>(*this);
}

// The entries of L R' have the magnitude of the observed ones.
void FactorSpace::random_point(Random& random, Span out) const {
  random.fill_normal(out, std::sqrt(observed_entries_.compute_root_mean_square() / std::sqrt(layout().columns)));
}

void FactorSpace::embed_tangent(ConstSpan v, Span out) const {
  linalg::copy(v, out);
  for (const linalg::Factor factor : linalg::both_factors) {
    systems_[std::to_underlying(factor)].solve_upper(observed_entries_.get_rows(factor).slice(out, layout().columns));
  }
}

void FactorSpace::convert_gradient(ConstSpan g, Span out) const {
  linalg::copy(g, out);
  for (const linalg::Factor factor : linalg::both_factors) {
    systems_[std::to_underlying(factor)].solve_lower(observed_entries_.get_rows(factor).slice(out, layout().columns));
  }
}

}  // namespace ridable
