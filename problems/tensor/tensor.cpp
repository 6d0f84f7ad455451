#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/linalg/dense/orthogonal.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/tensor/tensor.hpp>

#include <numbers>

namespace ridable {
namespace {

enum class TensorMode { all, single };

struct TensorOptions {
  io::Input file;
  Index n = 10;
  TensorMode mode = TensorMode::all;
  std::optional<Index> component_count;
  std::optional<Index> rank;
  double weight_ratio = 1;
  double noise = 0;
};

Instance make_instance_with_mode(const SymmetricTensor& tensor, const TensorOptions& options,
                                 std::optional<Truth> truth = {}) {
  const RankRule rule{.rank = options.component_count};
  if (options.mode == TensorMode::single) return {TensorDeflation(tensor, rule), std::move(truth)};
  return {TensorRebalancing(tensor, rule), std::move(truth)};
}

Instance generate_tensor_instance(const TensorOptions& options, Source& source) {
  const Index n = options.n;
  SymmetricTensor::validate_size(n);
  const Index rank = options.rank.value_or(n);
  require(rank >= 1 && rank <= n, "tensor: rank must be in [1, n], got n={}, rank={}", n, rank);
  require(options.weight_ratio >= 1 && options.weight_ratio <= 1e12,
          "tensor: weight_ratio must be in [1, 1e12], got {}", options.weight_ratio);
  require(options.noise >= 0 && options.noise <= 1, "tensor: noise must be in [0, 1], got {}", options.noise);
  Random& random = source.random();
  const Array components = linalg::sample_orthogonal_matrix(n, random).matrix().leftCols(rank);
  const Eigen::ArrayXd weights = Eigen::ArrayXd::LinSpaced(rank, -std::log(options.weight_ratio), 0).exp();
  const RowMajorMatrix<double> v = components.matrix() * weights.pow(0.25).matrix().asDiagonal();
  const double deviation = options.noise * weights.matrix().norm() / static_cast<double>(n * n);
  const SymmetricTensor tensor(n, [&](auto... indices) {
    return sum_fourth_powers(v, indices...) + (deviation > 0 ? deviation * random.normal() : 0);
  });
  source.data_ready();
  // A component's error is about sqrt(n) deviation / weight.
  const double noise_error = std::sqrt(static_cast<double>(n)) * deviation * options.weight_ratio;
  const auto compute_error = [components](const Answer& answer) {
    if (answer.output.columns() != components.columns()) return std::numbers::sqrt2;
    return compute_bottleneck_distance(answer.output, components, SignMatching::up_to_sign);
  };
  return make_instance_with_mode(tensor, options, Truth{compute_error, std::clamp(10 * noise_error, 1e-5, 0.5)});
}

Instance make_tensor_instance(const TensorOptions& options, Source& source) {
  if (!options.file) return generate_tensor_instance(options, source);
  const Array entries = io::read_array(options.file);
  source.data_ready();
  return io::with_input_name_in_errors(options.file, [&] { return make_instance_with_mode(entries, options); });
}

}  // namespace

[[gnu::cold]] void register_tensor(Registry& registry) {
  using K = Key<TensorOptions>;
  registry.add_problem<TensorOptions>(
      "tensor", "Compute the orthogonal components of a symmetric tensor of order four",
      {K("file", &TensorOptions::file, "an n x n x n x n array"),
       K("n", &TensorOptions::n, "the dimension of the tensor").mark_generator_only(),
       K("mode", &TensorOptions::mode, {"all", "single"}, "all components at once, or one at a time"),
       K("components", &TensorOptions::component_count, "the number of components; by default those above the noise"),
       K("rank", &TensorOptions::rank, "the number of generated components; default n").mark_generator_only(),
       K("weight_ratio", &TensorOptions::weight_ratio, "the ratio of the largest weight to the smallest")
           .mark_generator_only(),
       K("noise", &TensorOptions::noise, "the norm of the noise, relative to the tensor's").mark_generator_only()},
      make_tensor_instance);
}

}  // namespace ridable
