#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/entries.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/manifolds/fixed_rank.hpp>
#include <ridable/problems/completion/completion.hpp>

#include <algorithm>
#include <optional>
#include <unordered_set>

namespace ridable {
namespace {

constexpr Index max_held_out_count = 10'000;

// After this many draws of entries that are already sampled, the next draw is uniform, so sampling always ends.
constexpr int max_power_law_draw_count = 8;

struct CompletionOptions {
  io::Input file;
  Index rank = 5;
  bool regularize = true;
  Index row_count = 200;
  Index column_count = 200;
  std::optional<Index> true_rank;
  double oversampling = 5;
  double noise = 0;
  double condition = 1;
  double hubs = 0;
  double mean = 0;
  double offsets = 0;
  double rounding = 0;
};

// Samples the index k in [0, size) with probability proportional to (k + 1)^-exponent.
class PowerLawIndexSampler {
 public:
  PowerLawIndexSampler(Index size, double exponent) : cumulative_weights_(size) {
    double sum = 0;
    for (Index k = 0; k < size; ++k) cumulative_weights_[k] = sum += std::pow(k + 1, -exponent);
  }

  Index sample_index(Random& random) const {
    const double weight = random.uniform() * cumulative_weights_.back();
    return std::ranges::lower_bound(cumulative_weights_, weight) - cumulative_weights_.begin();
  }

 private:
  Vector cumulative_weights_;
};

// Samples entries of a product of Gaussian factors plus offsets, without replacement.
class EntrySampler {
 public:
  EntrySampler(const FixedRank& manifold, const CompletionOptions& options, Random& random)
      : manifold_(manifold),
        options_(options),
        random_(random),
        factors_(manifold.point_size()),
        offsets_(rows() + columns(), 0),
        row_sampler_(rows(), options.hubs),
        column_sampler_(columns(), options.hubs) {
    random.fill_normal(factors_, std::pow(manifold.rank(), -0.25));
    if (options.offsets > 0) random.fill_normal(offsets_, options.offsets);
    if (options.condition == 1) return;
    const Eigen::ArrayXd scales = Eigen::ArrayXd::LinSpaced(manifold.rank(), -std::log(options.condition), 0).exp();
    std::get<0>(manifold.view(factors_)).array().rowwise() *= scales.transpose() / std::sqrt(scales.square().mean());
  }

  /// Samples a cyclic band, which gives each row and column at least `rank` entries.
  SparseEntries sample_band() {
    SparseEntries entries;
    for (Index k = 0; k < std::max(rows(), columns()); ++k) {
      for (Index band_index = k; band_index < k + manifold_.rank(); ++band_index) {
        rows() < columns() ? add_if_unsampled(band_index % rows(), k, entries)
                           : add_if_unsampled(k, band_index % columns(), entries);
      }
    }
    return entries;
  }

  /// Appends random entries until `entries` has `entry_count` elements or every entry has been sampled.
  SparseEntries sample_random_entries(SparseEntries entries, Index entry_count) {
    sampled_indices_.reserve(sampled_indices_.size() + entry_count);
    while (std::ssize(entries.values) < entry_count && std::ssize(sampled_indices_) / columns() < rows()) {
      if (entries.values.size() % 4096 == 0) poll_cancellation();  // may throw
      if (options_.hubs > 0 && add_power_law_entry(entries)) continue;
      const Index i = random_.uniform_index(rows());
      add_if_unsampled(i, random_.uniform_index(columns()), entries);
    }
    return entries;
  }

 private:
  Index rows() const { return manifold_.row_counts()[0]; }
  Index columns() const { return manifold_.row_counts()[1]; }

  bool add_power_law_entry(SparseEntries& entries) {
    for (int draw = 0; draw < max_power_law_draw_count; ++draw) {
      const Index i = row_sampler_.sample_index(random_);
      if (add_if_unsampled(i, column_sampler_.sample_index(random_), entries)) return true;
    }
    return false;
  }

  bool add_if_unsampled(Index i, Index j, SparseEntries& entries) {
    if (!sampled_indices_.insert(i * columns() + j).second) return false;
    const auto [l, r] = manifold_.view(factors_);
    entries.add(i, j, l.row(i).dot(r.row(j)) + options_.mean + offsets_[i] + offsets_[rows() + j]);
    return true;
  }

  const FixedRank& manifold_;
  const CompletionOptions& options_;
  Random& random_;
  Vector factors_;
  Vector offsets_;
  PowerLawIndexSampler row_sampler_;
  PowerLawIndexSampler column_sampler_;
  std::unordered_set<Index> sampled_indices_;
};

Truth make_held_out_truth(const CompletionOptions& options, SparseEntries held_out_entries) {
  const FixedRank manifold(options.row_count, options.column_count, options.rank);
  const auto compute_error = [manifold, mean = options.mean,
                              entries = std::move(held_out_entries)](const Answer& answer) {
    const auto [l, r] = manifold.view(answer.output.values());
    double squared_error_sum = 0;
    for (Index k = 0; k < std::ssize(entries.values); ++k) {
      const double fitted_value = l.row(entries.rows[k]).dot(r.row(entries.columns[k]));
      squared_error_sum += std::pow(fitted_value - entries.values[k], 2);
    }
    return std::sqrt(squared_error_sum) / (as_vector(entries.values).array() - mean).matrix().norm();
  };
  const double noise = std::hypot(options.noise, options.rounding / std::sqrt(12));
  return {compute_error, std::clamp(2 * noise, 1e-5, 0.5)};
}

std::pair<SparseMatrix, Truth> generate_completion_data(const CompletionOptions& options, Random& random) {
  require(options.oversampling >= 1, "completion: oversampling must be >= 1, got {}", options.oversampling);
  require(options.condition >= 1, "completion: condition must be >= 1, got {}", options.condition);
  for (const auto& [key, value] : {std::pair("noise", options.noise),
                                   {"hubs", options.hubs},
                                   {"offsets", options.offsets},
                                   {"rounding", options.rounding}}) {
    require(value >= 0, "completion: {} must be >= 0, got {}", key, value);
  }
  const Index max_rank = std::min(options.row_count, options.column_count);
  if (options.true_rank) {
    require(*options.true_rank >= 1 && *options.true_rank <= max_rank,
            "completion: true_rank must be in [1, {}], got {}", max_rank, *options.true_rank);
  }
  const FixedRank manifold(options.row_count, options.column_count, options.true_rank.value_or(options.rank));
  const double entry_count =
      std::min(options.oversampling * static_cast<double>(manifold.dimension()),
               static_cast<double>(options.row_count) * static_cast<double>(options.column_count));
  require_memory(100 * entry_count, "the sampled entries");

  EntrySampler sampler(manifold, options, random);
  SparseEntries observed_entries = sampler.sample_random_entries(
      options.hubs > 0 ? SparseEntries() : sampler.sample_band(), std::llround(entry_count));
  SparseEntries held_out_entries = sampler.sample_random_entries({}, max_held_out_count);
  if (held_out_entries.values.empty()) held_out_entries = observed_entries;
  for (double& value : observed_entries.values) {
    value += options.noise * random.normal();
    if (options.rounding > 0) value = options.rounding * std::round(value / options.rounding);
  }
  return {SparseMatrix(options.row_count, options.column_count, std::move(observed_entries)),
          make_held_out_truth(options, std::move(held_out_entries))};
}

Instance make_completion_instance(const CompletionOptions& options, Source& source) {
  const auto cost = options.regularize ? Completion::Cost::regularized : Completion::Cost::least_squares;
  if (!options.file) {
    auto [observed_entries, truth] = generate_completion_data(options, source.random());
    source.data_ready();
    return {Completion(std::move(observed_entries), options.rank, {}, cost), std::move(truth)};
  }
  io::Entries entries = io::read_entries(options.file);
  source.data_ready();
  return io::with_input_name_in_errors(
      options.file, [&] { return Completion(std::move(entries.known), options.rank, std::move(entries.names), cost); });
}

}  // namespace

[[gnu::cold]] void register_completion(Registry& registry) {
  using K = Key<CompletionOptions>;
  registry.add_problem<CompletionOptions>(
      "completion", "Low-rank matrix completion from observed entries",
      {K("file", &CompletionOptions::file, "the observed entries: (row, column, value) records, or a sparse matrix"),
       K("rank", &CompletionOptions::rank, "the maximum rank of the fit"),
       K("regularize", &CompletionOptions::regularize, "add a penalty chosen from the data; false is least squares"),
       K("rows", &CompletionOptions::row_count, "the row count").mark_generator_only(),
       K("columns", &CompletionOptions::column_count, "the column count").mark_generator_only(),
       K("true_rank", &CompletionOptions::true_rank, "the rank of the generated matrix; rank by default")
           .mark_generator_only(),
       K("oversampling", &CompletionOptions::oversampling, "observed entries per degree of freedom")
           .mark_generator_only(),
       K("noise", &CompletionOptions::noise, "the standard deviation of the noise; entries have variance 1")
           .mark_generator_only(),
       K("condition", &CompletionOptions::condition, "the ratio of the largest component to the smallest")
           .mark_generator_only(),
       K("hubs", &CompletionOptions::hubs, "the power-law exponent of the entry counts; 0 is uniform")
           .mark_generator_only(),
       K("mean", &CompletionOptions::mean, "a constant added to every entry").mark_generator_only(),
       K("offsets", &CompletionOptions::offsets, "the standard deviation of the row and column offsets")
           .mark_generator_only(),
       K("rounding", &CompletionOptions::rounding, "round the observed entries to multiples of this value")
           .mark_generator_only()},
      make_completion_instance);
}

}  // namespace ridable
