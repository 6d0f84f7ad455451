#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/common/size_limit.hpp>
#include <ridable/problems/ica/ica.hpp>

#include <cmath>
#include <numbers>

namespace ridable {
namespace {

enum class SourceDistribution { mixed, uniform, laplace, gaussian };

struct IcaOptions {
  io::Input file;
  std::optional<std::string> columns;
  Ica::Contrast contrast = Ica::Contrast::log_cosh;
  std::optional<Index> component_count;
  Ica::Output output = Ica::Output::sources;
  Index source_count = 6;
  Index sample_count = 10000;
  SourceDistribution distribution = SourceDistribution::mixed;
  std::optional<Index> channel_count;
  double min_gain = 1;
  double noise = 0;
  double resolution = 0;

  Ica::Options get_job_options() const { return {contrast, component_count, output}; }
};

// Each source has mean 0 and variance 1.
Array make_random_sources(const IcaOptions& options, Random& random) {
  using enum SourceDistribution;
  Array sources({options.sample_count, options.source_count});
  if (options.distribution == gaussian) {
    random.fill_normal(sources.values());
    return sources;
  }
  auto s = sources.matrix();
  for (Index i = 0; i < s.rows(); ++i) {
    for (Index k = 0; k < s.cols(); ++k) {
      const bool is_uniform = options.distribution == mixed ? k % 2 == 0 : options.distribution == uniform;
      const double magnitude =
          is_uniform ? std::numbers::sqrt3 * random.uniform() : -std::log(1 - random.uniform()) / std::numbers::sqrt2;
      s(i, k) = random.uniform_index(2) == 0 ? magnitude : -magnitude;
    }
  }
  return sources;
}

// Returns the distance of the normalized correlation matrix from the nearest signed permutation.
double compute_separation_error(const Array& estimated_sources, const Array& sources) {
  const Index n = sources.columns();
  if (estimated_sources.columns() != n) return std::numbers::sqrt2;
  Eigen::MatrixXd correlations(n, n);
  linalg::multiply(sources.matrix().transpose(), estimated_sources.matrix(), correlations);
  return compute_bottleneck_distance(correlations.colwise().normalized(), Eigen::MatrixXd::Identity(n, n),
                                     SignMatching::up_to_sign);
}

Array make_random_recording(const IcaOptions& options, const Array& sources, Index channel_count, Random& random) {
  const Index n = options.source_count;
  Array mixing_matrix({n, channel_count});
  random.fill_normal(mixing_matrix.values());
  for (Index k = 1; k < n; ++k) {
    mixing_matrix.matrix().row(k) *= std::pow(options.min_gain, static_cast<double>(k) / static_cast<double>(n - 1));
  }
  Array recording({options.sample_count, channel_count});
  linalg::multiply(sources.matrix(), mixing_matrix.matrix(), recording.matrix());
  for (double& x : recording.values()) {
    if (options.noise > 0) x += options.noise * random.normal();
    if (options.resolution > 0) x = options.resolution * std::round(x / options.resolution);
  }
  return recording;
}

Instance generate_ica_instance(const IcaOptions& options, Source& source) {
  require(!options.columns, "ica: columns={} requires 'file', which is not set", options.columns.value_or(""));
  require(options.source_count >= 1, "ica: sources must be >= 1, got {}", options.source_count);
  require(options.sample_count > options.source_count, "ica: expected samples > sources, got samples={}, sources={}",
          options.sample_count, options.source_count);
  const Index channel_count = options.channel_count.value_or(options.source_count);
  require(channel_count >= options.source_count, "ica: expected channels >= sources, got channels={}, sources={}",
          channel_count, options.source_count);
  require(options.min_gain > 0 && options.min_gain <= 1, "ica: min_gain must be in (0, 1], got {}", options.min_gain);
  require(options.noise >= 0, "ica: noise must be >= 0, got {}", options.noise);
  require(options.resolution >= 0, "ica: resolution must be >= 0, got {}", options.resolution);
  const double entry_count = static_cast<double>(options.sample_count) * static_cast<double>(channel_count);
  check_size_limit(28 * entry_count, 2 * entry_count * static_cast<double>(channel_count),
                   fmt::format("a recording with samples={}, sources={}{}", options.sample_count, options.source_count,
                               options.channel_count ? fmt::format(", channels={}", channel_count) : ""));
  const Array sources = make_random_sources(options, source.random());
  const Array recording = make_random_recording(options, sources, channel_count, source.random());
  source.data_ready();

  const double sampling_error =
      std::sqrt(static_cast<double>(options.source_count) / static_cast<double>(options.sample_count));
  const Ica job(recording, options.get_job_options());
  const auto compute_error = [job, sources, output = options.output](const Answer& answer) {
    constexpr Ica::Output source_output = Ica::Output::sources;
    return compute_separation_error(
        output == source_output ? answer.output : job.compute_output(answer.point, source_output), sources);
  };
  return {job, Truth{compute_error, std::min(8 * sampling_error, 0.5)}};
}

Instance make_ica_instance(const IcaOptions& options, Source& source) {
  if (!options.file) return generate_ica_instance(options, source);
  const RankGroup& ranks = source.claim_ranks();
  const Array recording = io::read_local_rows(options.file, ranks, {.column_selection = options.columns});
  source.data_ready();
  return io::with_input_name_in_errors(
      options.file, [&] { return Ica(recording.convert_to_field(Field::real), options.get_job_options(), ranks); });
}

}  // namespace

[[gnu::cold]] void register_ica(Registry& registry) {
  using K = Key<IcaOptions>;
  registry.add_problem<IcaOptions>(
      "ica", "Separate a recording into its independent sources",
      {K("file", &IcaOptions::file, "the recording, samples x channels"),
       K("columns", &IcaOptions::columns, "the 1-based indices of the columns to read, such as 2-9 or 1,3,5"),
       K("contrast", &IcaOptions::contrast, {"logcosh", "cumulant"}, "the contrast function"),
       K("components", &IcaOptions::component_count, "the number of sources to find; default the recording's rank"),
       K("output", &IcaOptions::output, {"sources", "mixing", "unmixing"}, "the matrix to return"),
       K("sources", &IcaOptions::source_count, "the number of generated sources").mark_generator_only(),
       K("samples", &IcaOptions::sample_count, "the number of samples").mark_generator_only(),
       K("distribution", &IcaOptions::distribution, {"mixed", "uniform", "laplace", "gaussian"},
         "the source distribution; mixed alternates uniform and laplace")
           .mark_generator_only(),
       K("channels", &IcaOptions::channel_count, "the number of channels; default one for each source")
           .mark_generator_only(),
       K("min_gain", &IcaOptions::min_gain, "the gain of the last source; gains decrease geometrically from 1")
           .mark_generator_only(),
       K("noise", &IcaOptions::noise, "the deviation of the noise in each channel").mark_generator_only(),
       K("resolution", &IcaOptions::resolution, "the step to which the samples are rounded; 0 for none")
           .mark_generator_only()},
      make_ica_instance);
}

}  // namespace ridable
