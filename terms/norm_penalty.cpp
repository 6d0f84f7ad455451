// The proximal map of a sum of norms shrinks each group: z_g = max(0, 1 - t w_g / |y_g|) y_g.
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/entrywise.hpp>
#include <ridable/framework/penalty.hpp>
#include <ridable/manifolds/power.hpp>

#include <ranges>

namespace ridable {
namespace {

// Each group is one coordinate.
template <class Weights>
class AbsoluteValueSum : public Penalty {
 public:
  explicit AbsoluteValueSum(Weights weights) : weights_(std::move(weights)) {}

  double value(ConstSpan x) const override { return linalg::sum_entries(weights_ * as_vector(x).array().abs()); }

  void prox(ConstSpan y, double step, Span out) const override {
    const auto entries = as_vector(y).array();
    linalg::assign_entries(out, entries - entries.min(step * weights_).max(-step * weights_));
  }

  void differentiate_prox(ConstSpan y, double step, ConstSpan /*z*/, ConstSpan v, Span out) const override {
    linalg::parallel_for(weights_.size(), linalg::work_per_expression_entry, [=, this](linalg::Range range) {
      for (Index i = range.begin; i < range.end; ++i) {
        const double entry = v[i];  // an unconditional load lets the loop vectorize
        out[i] = std::abs(y[i]) >= step * weights_[i] ? entry : 0;
      }
    });
  }

  Derivative get_derivative_kind() const override { return Derivative::mask; }

  std::unique_ptr<Penalty> scale_steps(Span factors) const override {
    return std::make_unique<AbsoluteValueSum<Eigen::ArrayXd>>(weights_ * as_vector(factors).array());
  }

 private:
  Weights weights_;
};

class GroupNormSum : public Penalty {
 public:
  GroupNormSum(std::vector<Index> labels, Eigen::ArrayXd weights)
      : labels_(std::move(labels)), weights_(std::move(weights)) {}

  double value(ConstSpan x) const override { return (weights_ * compute_group_products(x, x).sqrt()).sum(); }

  void prox(ConstSpan y, double step, Span out) const override {
    const Eigen::ArrayXd factors = compute_shrinkage(compute_group_products(y, y), step);
    // Adding zero turns -0 into 0.
    for (auto i = 0uz; i < y.size(); ++i) out[i] = factors[labels_[i]] * y[i] + 0.0;
  }

  // The derivative is 1 along y_g, and the shrinkage across it.
  void differentiate_prox(ConstSpan y, double step, ConstSpan /*z*/, ConstSpan v, Span out) const override {
    const Eigen::ArrayXd squared_norms = compute_group_products(y, y);
    const Eigen::ArrayXd factors = compute_shrinkage(squared_norms, step);
    const Eigen::ArrayXd radial_parts =
        (factors > 0 && factors < 1).select((1 - factors) * compute_group_products(y, v) / squared_norms, 0);
    for (auto i = 0uz; i < y.size(); ++i) out[i] = factors[labels_[i]] * v[i] + radial_parts[labels_[i]] * y[i];
  }

  Derivative get_derivative_kind() const override { return Derivative::exact; }

  std::unique_ptr<Penalty> scale_steps(Span factors) const override {
    Eigen::ArrayXd min_factors = Eigen::ArrayXd::Constant(weights_.size(), as_vector(factors).maxCoeff());
    for (auto i = 0uz; i < factors.size(); ++i) min_factors[labels_[i]] = std::min(min_factors[labels_[i]], factors[i]);
    for (auto i = 0uz; i < factors.size(); ++i) {
      if (weights_[labels_[i]] > 0) factors[i] = min_factors[labels_[i]];
    }
    return std::make_unique<GroupNormSum>(labels_, weights_ * min_factors);
  }

 private:
  Eigen::ArrayXd compute_group_products(ConstSpan a, ConstSpan b) const {
    Eigen::ArrayXd products = Eigen::ArrayXd::Zero(weights_.size());
    for (auto i = 0uz; i < a.size(); ++i) products[labels_[i]] += a[i] * b[i];
    return products;
  }

  Eigen::ArrayXd compute_shrinkage(const Eigen::ArrayXd& squared_norms, double step) const {
    return (weights_ > 0).select((1 - step * weights_ / squared_norms.sqrt()).max(0), 1);
  }

  std::vector<Index> labels_;
  Eigen::ArrayXd weights_;
};

// One number for each real or complex entry of a point, in the order of its coordinates.
struct EntryList {
  std::vector<double> values;
  std::vector<Index> widths;

  void append(const Manifold& manifold, const EntryValues& source, const char* name) {
    const auto* const product = dynamic_cast<const ProductManifold*>(&manifold);
    const bool is_scalar = source.factors.empty() && source.array.size() == 1;
    const auto* const power = dynamic_cast<const PowerManifold*>(&manifold);
    const bool has_one_layout = power != nullptr && dynamic_cast<const ProductManifold*>(&power->factor()) == nullptr;
    if (product == nullptr || (has_one_layout && source.factors.empty())) return append_array(manifold, source, name);
    require(is_scalar || source.factors.size() == product->factors().size(),
            "{} must be a number, or a list with an item for each of the {} factors of {}", name,
            product->factors().size(), manifold.name());
    for (auto k = 0uz; const auto& factor : product->factors()) {
      append(*factor.manifold, is_scalar ? source : source.factors[k++], name);
    }
  }

  void append_array(const Manifold& manifold, const EntryValues& source, const char* name) {
    Layout layout = manifold.layout();
    const Index width = get_scalar_width(std::exchange(layout.field, Field::real));
    const Array& array = source.array;
    require(source.factors.empty(), "{} is a list of {} items, but {} is no product", name, source.factors.size(),
            manifold.name());
    require(array.field() == Field::real, "{} must be real, got complex entries", name);
    const auto remove_unit_axes = [](Shape shape) { return std::erase(shape, 1), shape; };
    require(array.size() == 1 || remove_unit_axes(array.shape()) == remove_unit_axes(layout.shape()),
            "{} must be a number or have the point's shape {}, got shape {}", name, format_shape(layout.shape()),
            format_shape(array.shape()));
    values.resize(values.size() + layout.size(), array.values()[0]);
    widths.resize(values.size(), width);
    if (array.size() > 1) layout.from_array(array.reshape(layout.shape()), Span(values).last(layout.size()));
  }
};

EntryValues label_lines(const Manifold& manifold, NormPenalty::Groups groups) {
  const Layout& layout = manifold.layout();
  require(dynamic_cast<const ProductManifold*>(&manifold) == nullptr ||
              dynamic_cast<const PowerManifold*>(&manifold) != nullptr,
          "GroupL1Penalty: {} has no rows or columns; give the groups as labels for each factor", manifold.name());
  Array labels(layout.shape());
  for (Index i = 0; double& label : labels.values()) {
    const Index row = i / layout.columns;
    const Index column = row / layout.rows * layout.columns + i++ % layout.columns;
    label = static_cast<double>(groups == NormPenalty::Groups::rows ? row : column);
  }
  return labels;
}

// Replaces the labels -1 by a last group with a weight of 0, and returns the weights of the groups.
std::vector<double> list_group_weights(const EntryValues& weight, Span labels) {
  for (const double label : labels) {
    require(label >= -1 && label < static_cast<double>(labels.size()) && label == std::floor(label),
            "GroupL1Penalty: labels must be integers in [-1, {}], got {}", labels.size() - 1, label);
  }
  const auto group_count = static_cast<Index>(std::ranges::max(labels) + 1);
  std::vector<double> weights(std::from_range, weight.array.values());
  for (const EntryValues& item : weight.factors) weights.append_range(item.array.values());
  require(weight.array.field() == Field::real && (weights.size() == 1 || std::ssize(weights) == group_count),
          "GroupL1Penalty: weight must be a real number, or one for each of the {} groups, got {} numbers", group_count,
          weights.size());
  weights.resize(group_count, weights.empty() ? 0 : weights.front());
  weights.push_back(0);
  std::ranges::replace(labels, -1.0, static_cast<double>(group_count));
  return weights;
}

}  // namespace

std::shared_ptr<const Penalty> NormPenalty::bind(const Manifold& manifold) const {
  const auto* const groups = std::get_if<Groups>(&groups_);
  const bool is_entrywise = groups != nullptr && *groups == Groups::entries;
  EntryList entries;
  if (is_entrywise) {
    entries.append(manifold, weight_, "L1Penalty: weight");
  } else {
    entries.append(manifold, groups != nullptr ? label_lines(manifold, *groups) : std::get<EntryValues>(groups_),
                   "GroupL1Penalty: labels");
  }
  const std::vector<double> weights = is_entrywise ? entries.values : list_group_weights(weight_, entries.values);
  for (const double weight : weights) {
    require(weight >= 0 && weight < infinity, "{}L1Penalty: weight must be finite and >= 0, got {}",
            is_entrywise ? "" : "Group", weight);
  }
  if (is_entrywise) {
    if (const Index size = std::ssize(weights); size == manifold.point_size()) {
      if (std::ranges::count(weights, weights[0]) < size) {
        return std::make_shared<AbsoluteValueSum<Eigen::ArrayXd>>(as_vector(weights));
      }
      using ConstantWeights = std::remove_const_t<Eigen::ArrayXd::ConstantReturnType>;
      return std::make_shared<AbsoluteValueSum<ConstantWeights>>(Eigen::ArrayXd::Constant(size, weights[0]));
    }
    entries.values.assign_range(std::views::iota(0uz, weights.size()));
  }
  std::vector<Index> labels;
  for (auto i = 0uz; i < entries.values.size(); ++i) {
    labels.insert(labels.end(), entries.widths[i], static_cast<Index>(entries.values[i]));
  }
  return std::make_shared<GroupNormSum>(std::move(labels), as_vector(weights));
}

}  // namespace ridable
