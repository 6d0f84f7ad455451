#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/triplets.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/ordinal/embedding.hpp>
#include <ridable/problems/ordinal/rigid_motions.hpp>

namespace ridable {
namespace {

// The first three values must match MarginLoss, to which they are cast.
enum class LossOption { squared_hinge, hinge, logistic, automatic };

struct OrdinalOptions {
  io::Input file;
  io::Input test_file;
  Index dimension = 2;
  LossOption loss = LossOption::automatic;
  Index item_count = 50;
  std::optional<Index> triplet_count;
};

Embedding make_embedding(std::vector<Triplet> triplets, Index item_count, const OrdinalOptions& options,
                         Embedding::Options embedding_options) {
  embedding_options.allow_noise = options.loss == LossOption::automatic;
  const auto loss = embedding_options.allow_noise ? MarginLoss::squared_hinge : static_cast<MarginLoss>(options.loss);
  return {Ordinal(std::move(triplets), item_count, options.dimension, loss), std::move(embedding_options)};
}

Instance read_ordinal_instance(const OrdinalOptions& options, Source& source) {
  auto [triplets, item_names] = io::read_triplets(options.file);
  Embedding::Options embedding_options;
  io::Input test_file = options.test_file;
  test_file.table_options = options.file.table_options;
  if (test_file) embedding_options.test_triplets = io::read_triplets(test_file, item_names);
  if (!io::is_default_index(item_names)) embedding_options.item_names = item_names;
  source.data_ready();
  return make_embedding(std::move(triplets), std::ssize(item_names), options, std::move(embedding_options));
}

// Gaussian ground-truth points, from which noise-free triplets are generated.
class PlantedPoints {
 public:
  PlantedPoints(Index item_count, Index dimension, Random& random) : points_({dimension, item_count}) {
    random.fill_normal(points_.values());
  }

  std::vector<Triplet> enumerate_triplets() const {
    std::vector<Triplet> triplets;
    for (std::int32_t anchor = 0; anchor < item_count(); ++anchor) {
      for (std::int32_t a = 0; a < item_count(); ++a) {
        for (std::int32_t b = 0; b < a; ++b) {
          if (a != anchor && b != anchor) triplets.push_back(make_ordered_triplet(anchor, a, b));
        }
      }
    }
    return triplets;
  }

  std::vector<Triplet> sample_triplets(Index triplet_count, Random& random) const {
    std::vector<Triplet> triplets;
    const auto draw_item = [&] { return static_cast<std::int32_t>(random.uniform_index(item_count())); };
    while (std::ssize(triplets) < triplet_count) {
      const auto [anchor, a, b] = Triplet{draw_item(), draw_item(), draw_item()};
      if (a != anchor && b != anchor && a != b) triplets.push_back(make_ordered_triplet(anchor, a, b));
    }
    return triplets;
  }

  /// Returns the Procrustes distance to `x`, after centering both point sets and scaling them to unit norm.
  double compute_error(ConstSpan x) const {
    return compute_procrustes_distance(normalize_points(points_.values()), normalize_points(x), points_.rows());
  }

 private:
  Index item_count() const { return points_.columns(); }

  Triplet make_ordered_triplet(std::int32_t anchor, std::int32_t a, std::int32_t b) const {
    const auto x = as_matrix(points_.values(), item_count(), points_.rows());
    const auto compute_squared_distance = [&](Index item) { return (x.row(anchor) - x.row(item)).squaredNorm(); };
    return compute_squared_distance(a) < compute_squared_distance(b) ? Triplet{anchor, a, b} : Triplet{anchor, b, a};
  }

  Vector normalize_points(ConstSpan x) const {
    Vector normalized_points(x.size());
    center_points(x, points_.rows(), normalized_points);
    as_vector(normalized_points).stableNormalize();
    return normalized_points;
  }

  Array points_;
};

Instance make_ordinal_instance(const OrdinalOptions& options, Source& source) {
  if (options.file) return read_ordinal_instance(options, source);
  constexpr Index test_triplet_count = 100000;
  const Index item_count = options.item_count;
  require(!options.test_file, "ordinal: 'test' requires the training triplets in 'file', which is not set");
  require(item_count >= 3 && item_count <= INT32_MAX, "ordinal: items must be in [3, 2^31 - 1], got {}", item_count);
  require(options.dimension >= 1 && options.dimension <= 1000, "ordinal: dimension must be in [1, 1000], got {}",
          options.dimension);
  require(options.triplet_count.value_or(1) >= 1, "ordinal: triplets must be >= 1, got {}",
          options.triplet_count.value_or(1));
  const double triplet_count =
      options.triplet_count ? static_cast<double>(*options.triplet_count) : std::pow(item_count, 3) / 2;
  require_memory(80 * triplet_count + 512 * static_cast<double>(item_count * options.dimension),
                 fmt::format("{:.3g} triplets of {} items (triplets=N sets the count)", triplet_count, item_count));

  const PlantedPoints planted_points(item_count, options.dimension, source.random());
  std::vector<Triplet> triplets = options.triplet_count
                                      ? planted_points.sample_triplets(*options.triplet_count, source.random())
                                      : planted_points.enumerate_triplets();
  std::vector<Triplet> test_triplets = planted_points.sample_triplets(test_triplet_count, source.random());
  source.data_ready();
  const auto compute_error = [planted_points](const Answer& answer) {
    return planted_points.compute_error(answer.result.coordinates);
  };
  // Triplets are inequality constraints and do not determine the points exactly, hence the tolerance of 0.05.
  return {make_embedding(std::move(triplets), item_count, options, {.test_triplets = std::move(test_triplets)}),
          Truth{compute_error, 0.05}};
}

}  // namespace

[[gnu::cold]] void register_ordinal(Registry& registry) {
  using K = Key<OrdinalOptions>;
  registry.add_problem<OrdinalOptions>(
      "ordinal", "Embed items from triplet comparisons \"A is closer to B than to C\"",
      {K("file", &OrdinalOptions::file, "the triplets, as rows of anchor, near and far"),
       K("test", &OrdinalOptions::test_file, "held-out triplets for test_accuracy"),
       K("dimension", &OrdinalOptions::dimension, "the embedding dimension"),
       K("loss", &OrdinalOptions::loss, {"squared-hinge", "hinge", "logistic", "auto"},
         "the loss; auto is logistic unless the squared hinge satisfies every triplet"),
       K("items", &OrdinalOptions::item_count, "the number of items").mark_generator_only(),
       K("triplets", &OrdinalOptions::triplet_count, "the triplet count; default all").mark_generator_only()},
      make_ordinal_instance);
}

}  // namespace ridable
