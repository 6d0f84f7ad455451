#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/size_limit.hpp>
#include <ridable/problems/spd_mean/spd_mean.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

struct SpdMeanOptions {
  io::Input file;
  Index n = 10;
  Index count = 20;
};

// X is the Karcher mean of the points exp_X(v_i) if the tangent vectors v_i sum to zero.
Instance generate_spd_mean_instance(const SpdMeanOptions& options, Source& source) {
  const Index n = options.n;
  require(options.count >= 1, "spd-mean: count must be >= 1, got {}", options.count);
  const SymmetricPositiveDefinite manifold(n);
  const auto matrix_count = static_cast<double>(options.count);
  check_size_limit((56 * matrix_count + 240) * std::pow(n, 2), 30 * (matrix_count + 1) * std::pow(n, 3),
                   fmt::format("spd-mean with count={}, n={}", options.count, n));
  Vector mean(n * n);
  manifold.random_point(source.random(), mean);
  const auto space = manifold.make_tangent_space();
  space->move_to(mean);

  Array matrices({options.count, n, n});
  source.random().fill_normal(matrices.values(), 1 / std::sqrt(static_cast<double>(n)));
  matrices.matrix().rowwise() -= matrices.matrix().colwise().mean().eval();
  Vector velocity(n * n);
  for (Index i = 0; i < options.count; ++i) {
    poll_cancellation();  // may throw
    const Span matrix = matrices.values().subspan(i * n * n, n * n);
    as_vector(velocity) = as_vector(matrix);
    space->project(velocity);
    space->exp(velocity, 1, matrix);
  }
  source.data_ready();
  return {SpdMean(matrices),
          Truth{[=](const Answer& answer) { return manifold.distance(mean, answer.result.coordinates); }}};
}

Instance make_spd_mean_instance(const SpdMeanOptions& options, Source& source) {
  if (!options.file) return generate_spd_mean_instance(options, source);
  const Array matrices = io::read_square_matrices(options.file);
  source.data_ready();
  return io::with_input_name_in_errors(options.file, [&] { return SpdMean(matrices); });
}

}  // namespace

[[gnu::cold]] void register_spd_mean(Registry& registry) {
  using K = Key<SpdMeanOptions>;
  registry.add_problem<SpdMeanOptions>(
      "spd-mean", "The Karcher mean of symmetric positive definite matrices",
      {K("file", &SpdMeanOptions::file, "the matrices, as a count x n x n array"),
       K("n", &SpdMeanOptions::n, "the order of each matrix").mark_generator_only(),
       K("count", &SpdMeanOptions::count, "the number of matrices").mark_generator_only()},
      make_spd_mean_instance);
}

}  // namespace ridable
