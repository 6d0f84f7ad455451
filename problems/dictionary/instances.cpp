#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/linalg/dense/blas.hpp>
#include <ridable/framework/linalg/dense/orthogonal.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/common/size_limit.hpp>
#include <ridable/problems/dictionary/dictionary.hpp>

namespace ridable {
namespace {

struct DictionaryOptions {
  io::Input file;
  Index n = 30;
  std::optional<Index> sample_count;
  double sparsity = 0.2;
  double condition_number = 10;
  double noise = 0;
  double offset = 0;
  double mu = DictionaryRecovery::default_mu;
};

// The singular values decrease geometrically from 1 to 1 / `condition_number`.
Eigen::MatrixXd make_random_dictionary(Index n, double condition_number, Random& random) {
  const Eigen::VectorXd singular_values = Eigen::ArrayXd::LinSpaced(n, 0, -std::log(condition_number)).exp();
  const Eigen::MatrixXd left_factor =
      linalg::sample_orthogonal_matrix(n, random).matrix() * singular_values.asDiagonal();
  Eigen::MatrixXd dictionary(n, n);
  linalg::multiply(left_factor, linalg::sample_orthogonal_matrix(n, random).matrix(), dictionary);
  return dictionary;
}

Instance generate_dictionary_instance(const DictionaryOptions& options, Source& source) {
  const Index n = options.n;
  require(n >= 2 && n <= 10000, "dictionary: n must be in [2, 10000], got {}", n);
  const Index sample_count = options.sample_count.value_or(std::max<Index>(5 * n * n, 500));
  require(sample_count >= 1, "dictionary: samples must be >= 1, got {}", sample_count);
  require(options.sparsity > 0 && options.sparsity <= 1, "dictionary: sparsity must be in (0, 1], got {}",
          options.sparsity);
  require(options.condition_number >= 1 && options.condition_number <= 1e6,
          "dictionary: condition must be in [1, 1e6], got {}", options.condition_number);
  require(options.noise >= 0 && options.offset >= 0, "dictionary: noise and offset must be >= 0, got {} and {}",
          options.noise, options.offset);
  const double entry_count = static_cast<double>(sample_count) * static_cast<double>(n);
  check_size_limit(56 * (entry_count + std::pow(n, 2)), 2 * entry_count * static_cast<double>(n) + 12 * std::pow(n, 3),
                   fmt::format("a dictionary with samples={}, n={}", sample_count, n));

  Random& random = source.random();
  const Eigen::MatrixXd dictionary = make_random_dictionary(n, options.condition_number, random);
  Array codes({sample_count, n});
  for (double& x : codes.values()) x = random.uniform() < options.sparsity ? random.normal() : 0;
  Array y({sample_count, n});
  linalg::multiply(codes.matrix(), dictionary.transpose(), y.matrix());
  if (options.noise > 0 || options.offset > 0) {
    const double entry_scale = y.matrix().norm() / std::sqrt(entry_count);
    Eigen::RowVectorXd offset(n);
    random.fill_normal(as_span(offset), options.offset * entry_scale);
    y.matrix().rowwise() += offset;
    for (double& entry : y.values()) entry += options.noise * entry_scale * random.normal();
  }
  source.data_ready();
  return {DictionaryRecovery(y, options.mu),
          Truth{[atoms = Array(dictionary.colwise().normalized())](const Answer& answer) {
                  return compute_bottleneck_distance(answer.output, atoms, SignMatching::up_to_sign);
                },
                std::clamp(options.noise * options.condition_number, 1e-5, 0.2)}};
}

Instance make_dictionary_instance(const DictionaryOptions& options, Source& source) {
  if (!options.file) return generate_dictionary_instance(options, source);
  const Array samples = io::read_array(options.file);
  source.data_ready();
  return io::with_input_name_in_errors(options.file, [&] { return DictionaryRecovery(samples, options.mu); });
}

}  // namespace

[[gnu::cold]] void register_dictionary(Registry& registry) {
  using K = Key<DictionaryOptions>;
  registry.add_problem<DictionaryOptions>(
      "dictionary", "Recover a complete dictionary from sparse combinations of its atoms",
      {K("file", &DictionaryOptions::file, "the samples as rows, samples x n"),
       K("n", &DictionaryOptions::n, "the number of atoms, and their dimension").mark_generator_only(),
       K("samples", &DictionaryOptions::sample_count, "the number of samples; default max(5 n^2, 500)")
           .mark_generator_only(),
       K("sparsity", &DictionaryOptions::sparsity, "the fraction of nonzero coefficients").mark_generator_only(),
       K("condition", &DictionaryOptions::condition_number, "the dictionary's condition number").mark_generator_only(),
       K("noise", &DictionaryOptions::noise, "the deviation of the noise, relative to a typical entry")
           .mark_generator_only(),
       K("offset", &DictionaryOptions::offset, "the size of an offset of all samples, relative to a typical entry")
           .mark_generator_only(),
       K("mu", &DictionaryOptions::mu, "the smoothing width of the absolute value")},
      make_dictionary_instance);
}

}  // namespace ridable
