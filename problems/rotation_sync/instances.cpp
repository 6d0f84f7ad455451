#include <ridable/framework/base/require.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/rotation_sync/rotation_sync.hpp>
#include <ridable/problems/unit_diagonal/random_graph.hpp>

#include <Eigen/Geometry>
#include <fmt/format.h>

namespace ridable {
namespace {

struct RotationSyncKeys {
  io::Input file;
  io::PoseWeights weights = io::PoseWeights::information;
  RotationSync::Initialization initialization = RotationSync::Initialization::automatic;
  bool require_proof = false;
  Index n = 200;
  Index dimension = 3;
  double noise = 0.05;
  double noise_spread = 0;
};

// Samples a rotation with a Gaussian axis-angle vector. In 2-D the axis is the z-axis.
Eigen::Matrix3d generate_random_rotation(Index dimension, double standard_deviation, Random& random) {
  Eigen::Vector3d axis = Eigen::Vector3d::Zero();
  random.fill_normal(as_span(axis).last(dimension == 2 ? 1 : 3));
  return Eigen::AngleAxisd(standard_deviation * axis.norm(), axis.normalized()).toRotationMatrix();
}

// Returns the endpoints of a row-major path through a square grid, with loop closures between adjacent rows.
std::vector<Index> make_path_edges_with_loop_closures(Index n) {
  const auto row_length = std::max<Index>(2, std::lround(std::sqrt(n)));
  std::vector<Index> edge_endpoints;
  for (Index i = 1; i < n; ++i) {
    edge_endpoints.insert(edge_endpoints.end(), {i - 1, i});
    if (i >= row_length) edge_endpoints.insert(edge_endpoints.end(), {i - row_length, i});
  }
  return edge_endpoints;
}

Instance generate_rotation_sync_instance(const RotationSyncKeys& keys, Source& source) {
  const Index d = keys.dimension;
  require(keys.n >= 2, "rotation-sync: n must be >= 2, got {}", keys.n);
  require(d == 2 || d == 3, "rotation-sync: dimension must be 2 or 3, got {}", d);
  require(keys.noise >= 0, "rotation-sync: noise must be >= 0, got {}", keys.noise);
  validate_log_spread("rotation-sync: noise_spread", keys.noise_spread);
  require_memory(6000 * static_cast<double>(keys.n), fmt::format("a pose graph with n={}", keys.n));

  Array truth({keys.n, d, d});
  const auto get_block = [d](Array& array, Index k) { return as_row_matrix(array.values().subspan(k * d * d), d, d); };
  const auto sample_rotation = [&](double standard_deviation) -> Eigen::MatrixXd {
    return generate_random_rotation(d, standard_deviation, source.random()).topLeftCorner(d, d);
  };
  for (Index i = 0; i < keys.n; ++i) get_block(truth, i) = sample_rotation(i == 0 ? 0 : 10);

  io::PoseGraph graph{keys.n, make_path_edges_with_loop_closures(keys.n)};
  graph.rotations = Array({graph.edge_count(), d, d});
  for (Index edge = 0; edge < graph.edge_count(); ++edge) {
    const double noise_factor = sample_log_normal(keys.noise_spread, source.random());
    if (keys.weights == io::PoseWeights::information) graph.weights.push_back(1 / (noise_factor * noise_factor));
    const auto noisy_rotation = get_block(truth, graph.edge_endpoints[2 * edge + 1])
                                    .lazyProduct(sample_rotation(keys.noise * noise_factor))
                                    .eval();
    get_block(graph.rotations, edge) =
        get_block(truth, graph.edge_endpoints[2 * edge]).transpose().lazyProduct(noisy_rotation);
  }
  source.data_ready();

  const auto compute_error = [truth](const Answer& answer) {
    return (answer.output.matrix() - truth.matrix()).norm() / std::sqrt(truth.rows());
  };
  return {RotationSync(std::move(graph), {keys.initialization, keys.require_proof}),
          Truth{compute_error, 1e-5 + 10 * std::min(keys.noise, 0.1)}};
}

Instance make_rotation_sync_instance(const RotationSyncKeys& keys, Source& source) {
  if (!keys.file) return generate_rotation_sync_instance(keys, source);
  io::PoseGraph graph = io::read_g2o(keys.file, keys.weights);
  source.data_ready();
  return RotationSync(std::move(graph), {keys.initialization, keys.require_proof});
}

}  // namespace

[[gnu::cold]] void register_rotation_sync(Registry& registry) {
  using ProblemKey = Key<RotationSyncKeys>;
  registry.add_problem<RotationSyncKeys>(
      "rotation-sync", "Rotations from noisy relative rotations, with a proof of optimality",
      {ProblemKey("file", &RotationSyncKeys::file, "a g2o pose graph"),
       ProblemKey("weights", &RotationSyncKeys::weights, {"information", "unit"},
                  "the edge weights: from the information matrices, or all 1"),
       ProblemKey("initialization", &RotationSyncKeys::initialization, {"auto", "random"},
                  "the initial point: estimated from the measurements, or random"),
       ProblemKey("require_proof", &RotationSyncKeys::require_proof,
                  "factor the certificate's matrix even if that takes much longer than the solve"),
       ProblemKey("n", &RotationSyncKeys::n, "the pose count of the random graph").mark_generator_only(),
       ProblemKey("dimension", &RotationSyncKeys::dimension, "the spatial dimension, 2 or 3").mark_generator_only(),
       ProblemKey("noise", &RotationSyncKeys::noise, "the standard deviation of each angle, in radians")
           .mark_generator_only(),
       ProblemKey("noise_spread", &RotationSyncKeys::noise_spread,
                  "the standard deviation of the edges' log noise levels")
           .mark_generator_only()},
      make_rotation_sync_instance);
}

}  // namespace ridable
