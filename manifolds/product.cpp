#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/manifolds/product.hpp>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <ranges>

namespace ridable {
namespace {

class ProductTangentSpace : public TangentSpace {
  using Factor = ProductManifold::Factor;

 public:
  explicit ProductTangentSpace(const ProductManifold& product)
      : embeddings_(product.factors().size()), ambient_vector_(product.point_size()) {
    for (const auto& factor : product.factors()) {
      factor_spaces_.push_back({factor, factor.manifold->make_tangent_space()});
      max_factor_size_ = std::max(max_factor_size_, factor.manifold->point_size());
    }
  }

  void move_from(TangentSpace& origin, ConstSpan v, double t, Span x) override {
    const auto& origin_spaces = static_cast<ProductTangentSpace&>(origin).factor_spaces_;
    for_each_factor_index([&](Index k) {
      auto& [factor, space] = factor_spaces_[k];
      space->move_from(*origin_spaces[k].space, factor.slice_tangent(v), t, factor.slice_point(x));
    });
    are_factors_prepared_ = true;
    move_to(x);
  }

  bool is_valid() override {
    std::atomic<bool> is_valid = true;
    for_each_factor([&](const Factor& /*factor*/, TangentSpace& space) {
      if (!space.is_valid()) is_valid = false;
    });
    return is_valid;
  }

  void project(Span v) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) { space.project(factor.slice_tangent(v)); });
  }

  void retract(ConstSpan v, double t, Span out) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) {
      space.retract(factor.slice_tangent(v), t, factor.slice_point(out));
    });
  }

  // Returns `v` itself if every factor does.
  ConstSpan embed(ConstSpan v) override {
    for_each_factor_index([&](Index k) {
      auto& [factor, space] = factor_spaces_[k];
      embeddings_[k] = space->embed(factor.slice_tangent(v));
    });
    const auto is_identity = [&](const FactorSpace& entry, ConstSpan embedding) {
      return embedding.data() == v.data() + entry.factor.tangent_offset;
    };
    if (std::ranges::equal(factor_spaces_, embeddings_, is_identity)) return v;
    for_each_factor_index(
        [&](Index k) { linalg::copy(embeddings_[k], factor_spaces_[k].factor.slice_point(Span(ambient_vector_))); });
    return ambient_vector_;
  }

  void gradient(ConstSpan g, Span out) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) {
      space.gradient(factor.slice_point(g), factor.slice_tangent(out));
    });
  }

  void invert_embedding(ConstSpan w, Span out) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) {
      space.invert_embedding(factor.slice_point(w), factor.slice_tangent(out));
    });
  }

  void invert_gradient(ConstSpan v, Span out) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) {
      space.invert_gradient(factor.slice_tangent(v), factor.slice_point(out));
    });
  }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) {
      space.hessian(factor.slice_point(g), factor.slice_tangent(v), factor.slice_point(h), factor.slice_tangent(out));
    });
  }

  void exp(ConstSpan v, double t, Span out) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) {
      space.exp(factor.slice_tangent(v), t, factor.slice_point(out));
    });
  }

  void log(ConstSpan y, Span out) override {
    for_each_factor([&](const Factor& factor, TangentSpace& space) {
      space.log(factor.slice_point(y), factor.slice_tangent(out));
    });
  }

  bool compute_inward_direction(ConstSpan g, Span out) override {
    bool has_boundary = false;
    for (auto& [factor, space] : factor_spaces_) {
      if (space->compute_inward_direction(g.empty() ? g : factor.slice_point(g), factor.slice_point(out))) {
        has_boundary = true;
      } else {
        linalg::fill(factor.slice_point(out), 0);
      }
    }
    return has_boundary;
  }

  std::optional<double> extent() const override {
    double squared_norm = 0;
    bool has_extent = false;
    for (const auto& [factor, space] : factor_spaces_) {
      const std::optional<double> factor_extent = space->extent();
      has_extent |= factor_extent.has_value();
      squared_norm += std::pow(factor_extent.value_or(factor.manifold->length_scale()), 2);
    }
    return has_extent ? std::optional(std::sqrt(squared_norm)) : std::nullopt;
  }

 private:
  void prepare() override {
    if (std::exchange(are_factors_prepared_, false)) return;
    for_each_factor([&](const Factor& factor, TangentSpace& space) { space.move_to(factor.slice_point(point())); });
  }

  // Each partition has whole factors. If one is too large for that, the threads are left to the factors' own kernels.
  template <class Visitor>
  void for_each_factor_index(const Visitor& visit) {
    constexpr Index work_per_coordinate = 4;
    const Index size = std::ssize(ambient_vector_);
    const int partition_count = linalg::choose_partition_count(work_per_coordinate * size);
    if (partition_count == 1 || max_factor_size_ * partition_count > size) {
      for (Index k = 0; k < std::ssize(factor_spaces_); ++k) visit(k);
      return;
    }
    linalg::run_tasks(partition_count, [&](int partition_index) {
      // A factor belongs to the partition that has its middle coordinate.
      const auto find_first_factor = [&](Index coordinate) {
        const auto get_middle = [](const FactorSpace& entry) {
          return entry.factor.point_offset + entry.factor.manifold->point_size() / 2;
        };
        return std::ranges::lower_bound(factor_spaces_, coordinate, {}, get_middle) - factor_spaces_.begin();
      };
      const auto [begin, end] = linalg::partition(size, partition_index, partition_count, 1);
      for (Index k = find_first_factor(begin), last = find_first_factor(end); k < last; ++k) visit(k);
    });
  }

  template <class Visitor>
  void for_each_factor(const Visitor& visit) {
    for_each_factor_index([&](Index k) { visit(factor_spaces_[k].factor, *factor_spaces_[k].space); });
  }

  struct FactorSpace {
    Factor factor;
    std::unique_ptr<TangentSpace> space;
  };
  std::vector<FactorSpace> factor_spaces_;
  std::vector<ConstSpan> embeddings_;
  Index max_factor_size_ = 0;
  Vector ambient_vector_;
  bool are_factors_prepared_ = false;  // true only during move_from(), whose state in the factors move_to() would reset
};

}  // namespace

ProductManifold::ProductManifold(const std::vector<std::shared_ptr<const Manifold>>& factors)
    : ProductManifold(factors, std::nullopt) {}

ProductManifold::ProductManifold(const std::vector<std::shared_ptr<const Manifold>>& factors,
                                 const std::optional<Layout>& layout)
    : Manifold(compute_sizes(factors, layout)) {
  for (Factor next_factor; const auto& manifold : factors) {
    next_factor.manifold = manifold;
    factors_.push_back(next_factor);
    next_factor.point_offset += manifold->point_size();
    next_factor.tangent_offset += manifold->tangent_size();
    const auto* const nested_product = dynamic_cast<const ProductManifold*>(manifold.get());
    two_component_factor_count_ += nested_product != nullptr ? nested_product->two_component_factor_count_
                                                             : static_cast<Index>(manifold->switch_component({}));
  }
}

Manifold::Sizes ProductManifold::compute_sizes(const std::vector<std::shared_ptr<const Manifold>>& factors,
                                               const std::optional<Layout>& layout) {
  require(!factors.empty(), "Product: expected at least 1 factor, got 0");
  Sizes sizes{.layout = {}, .length_scale = 0, .tangent_size = 0};
  for (const auto& factor : factors) {
    sizes.layout.rows += factor->point_size();
    sizes.dimension += factor->dimension();
    sizes.length_scale = std::hypot(sizes.length_scale, factor->length_scale());
    *sizes.tangent_size += factor->tangent_size();
  }
  sizes.layout = layout.value_or(sizes.layout);
  return sizes;
}

std::string ProductManifold::name() const {
  std::string factor_names;
  for (const Factor& factor : factors_) factor_names += (factor_names.empty() ? "" : ", ") + factor.manifold->name();
  return "Product(" + factor_names + ")";
}

std::unique_ptr<TangentSpace> ProductManifold::make_tangent_space() const {
  return std::make_unique<ProductTangentSpace>(*this);
}

void ProductManifold::random_point(Random& random, Span out) const {
  for (const Factor& factor : factors_) factor.manifold->random_point(random, factor.slice_point(out));
}

void ProductManifold::normalize(Span x) const {
  for (const Factor& factor : factors_) factor.manifold->normalize(factor.slice_point(x));
}

double ProductManifold::constraint_error(ConstSpan x) const {
  double max_error = 0;
  for (const Factor& factor : factors_) {
    const double error = factor.manifold->constraint_error(factor.slice_point(x));
    if (error > max_error || std::isnan(error)) max_error = error;
  }
  return max_error;
}

void ProductManifold::read_point(const StartPoint& point, Span out) const {
  if (point.components().size() != factors_.size()) return Manifold::read_point(point, out);
  for (const auto& [factor, component] : std::views::zip(factors_, point.components())) {
    factor.manifold->read_point(component, factor.slice_point(out));
  }
}

double ProductManifold::distance(ConstSpan x, ConstSpan y) const {
  double total_distance = 0;
  for (const Factor& factor : factors_) {
    total_distance =
        std::hypot(total_distance, factor.manifold->distance(factor.slice_point(x), factor.slice_point(y)));
  }
  return total_distance;
}

bool ProductManifold::randomize_representative(Random& random, Span x) const {
  bool is_quotient = false;
  for (const Factor& factor : factors_) {
    is_quotient |= factor.manifold->randomize_representative(random, factor.slice_point(x));
  }
  return is_quotient;
}

std::vector<int> ProductManifold::label_factors() const {
  std::vector<int> labels;
  for (int first_label = 0; const Factor& factor : factors_) {
    std::vector<int> factor_labels = factor.manifold->label_factors();
    factor_labels.resize(factor.manifold->tangent_size());
    for (const int label : factor_labels) labels.push_back(first_label + label);
    first_label += std::ranges::max(factor_labels) + 1;
  }
  return labels;
}

bool ProductManifold::switch_component(Span x) const {
  if (two_component_factor_count_ != 1) return false;
  return x.empty() || std::ranges::any_of(factors_, [&](const Factor& factor) {
           return factor.manifold->switch_component(factor.slice_point(x));
         });
}

}  // namespace ridable
