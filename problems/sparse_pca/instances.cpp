#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/common/size_limit.hpp>
#include <ridable/problems/sparse_pca/sparse_pca.hpp>

namespace ridable {
namespace {

enum class PcaInput { automatic, samples, covariance };

struct SparsePcaOptions {
  io::Input file;
  PcaInput input = PcaInput::automatic;
  std::optional<std::string> columns;
  Index component_count = 3;
  std::optional<double> l1_weight;
  Index variable_count = 100;
  Index sample_count = 1000;
  Index support_size = 10;
  double signal = 4;

  SparsePca::Options get_problem_options() const { return {component_count, l1_weight}; }
};

// The spiked covariance model (Johnstone, 2001): unit noise, plus components with disjoint supports.
Instance generate_sparse_pca_instance(const SparsePcaOptions& options, Source& source) {
  const Index n = options.variable_count;
  const Index k = options.component_count;
  const Index support_size = options.support_size;
  require(!options.columns && options.input != PcaInput::covariance,
          "sparse-pca: columns and input=covariance require 'file', which is not set");
  require(k >= 1 && support_size >= 1 && support_size <= n / k,
          "sparse-pca: expected 1 <= component_count * support_size <= variable_count, got component_count={}, "
          "support_size={}, variable_count={}",
          k, support_size, n);
  require(options.sample_count >= 2, "sparse-pca: sample_count must be >= 2, got {}", options.sample_count);
  require(options.signal >= 0 && options.signal <= 1e15, "sparse-pca: signal must be in [0, 1e15], got {}",
          options.signal);
  const double entry_count = static_cast<double>(options.sample_count) * static_cast<double>(n);
  check_size_limit(32 * entry_count + 400 * static_cast<double>(n) * static_cast<double>(k),
                   entry_count * static_cast<double>(std::min(n, options.sample_count)),
                   fmt::format("samples with sample_count={}, variable_count={}", options.sample_count, n));

  Random& random = source.random();
  Array components({n, k});
  components.matrix().setZero();
  for (Index i = 0; i < k * support_size; ++i) {
    components.matrix()(i, i / support_size) = std::copysign(1 / std::sqrt(support_size), random.normal());
  }
  Array samples({options.sample_count, n});
  random.fill_normal(samples.values());
  for (auto sample : samples.matrix().rowwise()) {
    for (Index j = 0; j < k; ++j) {
      const double variance = options.signal * (2 - static_cast<double>(j + 1) / static_cast<double>(k));
      sample += std::sqrt(variance) * random.normal() * components.matrix().col(j).transpose();
    }
  }
  source.data_ready();
  const auto compute_error = [components](const Answer& answer) {
    return compute_bottleneck_distance(answer.output, components, SignMatching::up_to_sign);
  };
  return {SparsePca::from_samples(samples, options.get_problem_options()), Truth{compute_error, 0.25}};
}

// Whether the square `block` has the symmetry and the bounds of a covariance, to three digits.
bool resembles_covariance(const auto& block) {
  for (Index i = 0; i < block.rows(); ++i) {
    for (Index j = 0; j <= i; ++j) {
      const double bound = std::sqrt(block(i, i)) * std::sqrt(block(j, j));
      if (!(std::abs(block(i, j)) <= 1.001 * bound && std::abs(block(i, j) - block(j, i)) <= 1e-3 * bound))
        return false;
    }
  }
  return true;
}

bool is_covariance(const Array& data) {
  const auto a = data.matrix();
  if (a.rows() == a.cols() && resembles_covariance(a)) return true;
  require(a.rows() != a.cols(),
          "sparse-pca: the {} matrix is square, but is no symmetric covariance; set input=samples or input=covariance",
          format_shape(data.shape()));
  // Labels may have been read as data, or data as a header, or the file may be incomplete.
  const Index n = std::min(a.rows(), a.cols());
  require(2 * n <= std::max(a.rows(), a.cols()) ||
              !(resembles_covariance(a.topLeftCorner(n, n)) || resembles_covariance(a.bottomRightCorner(n, n))),
          "sparse-pca: the {} matrix is a covariance with extra or missing rows or columns; set has_header or columns, "
          "or input=samples",
          format_shape(data.shape()));
  return false;
}

Instance make_sparse_pca_instance(const SparsePcaOptions& options, Source& source) {
  if (!options.file) return generate_sparse_pca_instance(options, source);
  const Array data = options.columns ? io::read_columns(options.file, *options.columns) : io::read_array(options.file);
  source.data_ready();
  return io::with_input_name_in_errors(options.file, [&] {
    const Array matrix = data.convert_to_field(Field::real);
    return options.input == PcaInput::covariance || (options.input == PcaInput::automatic && is_covariance(matrix))
               ? SparsePca::from_covariance(matrix, options.get_problem_options())
               : SparsePca::from_samples(matrix, options.get_problem_options());
  });
}

}  // namespace

[[gnu::cold]] void register_sparse_pca(Registry& registry) {
  using Options = SparsePcaOptions;
  using K = Key<Options>;
  registry.add_problem<Options>(
      "sparse-pca", "Orthogonal principal components with few nonzero entries",
      {K("file", &Options::file, "samples x variables, or their covariance"),
       K("input", &Options::input, {"auto", "samples", "covariance"}, "the contents of the file"),
       K("columns", &Options::columns, "the 1-based indices of the columns to read, such as 2-9 or 1,3,5"),
       K("component_count", &Options::component_count, "the number of components"),
       K("l1_weight", &Options::l1_weight, "the weight of the penalty; default half the mean variance"),
       K("variable_count", &Options::variable_count, "the number of variables").mark_generator_only(),
       K("sample_count", &Options::sample_count, "the number of samples").mark_generator_only(),
       K("support_size", &Options::support_size, "the nonzero entries of each component").mark_generator_only(),
       K("signal", &Options::signal, "the variance of the weakest component, over that of the noise")
           .mark_generator_only()},
      make_sparse_pca_instance);
}

}  // namespace ridable
