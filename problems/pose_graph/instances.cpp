#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/rigid_motion.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/rotation_distance.hpp>
#include <ridable/problems/pose_graph/pose_graph.hpp>

#include <numbers>

namespace ridable {
namespace {

struct PoseGraphKeys : PoseGraphOptimization::Options {
  io::Input file;
  io::PoseWeights weights = io::PoseWeights::information;
  Index n = 500;
  Index dimension = 3;
  double noise = 0.02;
  double translation_noise = 0.05;
  double closure_probability = 0.5;
  double outlier_fraction = 0;
};

// Samples a motion whose axis-angle vector and translation are Gaussian. In 2-D the axis is the z-axis.
io::Isometry sample_rigid_motion(Index dimension, double angle_deviation, double translation_deviation,
                                 Random& random) {
  Eigen::Vector3d axis = Eigen::Vector3d::Zero();
  Eigen::Vector3d translation = Eigen::Vector3d::Zero();
  random.fill_normal(as_span(axis).last(dimension == 2 ? 1 : 3));
  random.fill_normal(as_span(translation).first(dimension), translation_deviation);
  return Eigen::Translation3d(translation) * Eigen::AngleAxisd(angle_deviation * axis.norm(), axis.normalized());
}

struct Walk {
  std::vector<io::Isometry> poses;
  std::vector<Index> closure_endpoints;
};

// Unit steps along the streets of a square grid with about n / 2 crossings, which in 3-D lies on hills. A loop closure
// joins a pose to the previous visit of its crossing.
Walk generate_walk(const PoseGraphKeys& keys, Random& random) {
  const int side = 2 + static_cast<int>(std::sqrt(keys.n / 2));
  std::vector<Index> last_visits(static_cast<Index>(side) * side, -1);
  Eigen::Array2i cell = Eigen::Array2i::Constant(side / 2);
  Eigen::Array2i step(1, 0);
  Walk walk;
  for (Index i = 0; i < keys.n; ++i) {
    const Index last_visit = std::exchange(last_visits[static_cast<Index>(cell.x()) * side + cell.y()], i);
    if (last_visit >= 0 && random.uniform() < keys.closure_probability)
      walk.closure_endpoints.insert(walk.closure_endpoints.end(), {last_visit, i});
    const double height = keys.dimension == 2 ? 0 : 3 * std::sin(cell.x() / 5.0) * std::cos(cell.y() / 7.0);
    walk.poses.push_back(Eigen::Translation3d(cell.x(), cell.y(), height) *
                         Eigen::AngleAxisd(std::atan2(step.y(), step.x()), Eigen::Vector3d::UnitZ()) *
                         sample_rigid_motion(keys.dimension, 0.1, 0.1, random));
    const int turn = random.uniform() < 0.5 ? 1 : -1;
    for (bool should_turn = random.uniform() < 0.3; should_turn || (cell + step < 0 || cell + step >= side).any();
         should_turn = false) {
      step = turn * Eigen::Array2i(-step.y(), step.x());
    }
    cell += step;
  }
  return walk;
}

// A false loop closure claims that two random poses are near each other, with a random relative rotation.
io::PoseGraph measure_walk(const Walk& walk, const PoseGraphKeys& keys, Random& random) {
  const Index d = keys.dimension;
  io::PoseGraph graph{.pose_count = keys.n};
  for (Index i = 1; i < keys.n; ++i) graph.edge_endpoints.insert(graph.edge_endpoints.end(), {i - 1, i});
  graph.edge_endpoints.append_range(walk.closure_endpoints);
  Array measurements({graph.edge_count(), d, d + 1});
  for (Index edge = 0; edge < graph.edge_count(); ++edge) {
    Index& i = graph.edge_endpoints[2 * edge];
    Index& j = graph.edge_endpoints[2 * edge + 1];
    io::Isometry measurement =
        walk.poses[i].inverse() * walk.poses[j] * sample_rigid_motion(d, keys.noise, keys.translation_noise, random);
    const io::Isometry false_measurement = sample_rigid_motion(d, 10, 0.2, random);
    const Index false_target = 2 + random.uniform_index(keys.n - 2);
    const Index false_source = random.uniform_index(false_target - 1);
    if (random.uniform() < keys.outlier_fraction && edge >= keys.n - 1)
      std::tie(i, j, measurement) = std::tuple(false_source, false_target, false_measurement);
    io::store_pose(io::normalize_rotation(measurement), measurements, edge);
  }
  io::set_measurements(graph, measurements);
  if (keys.weights == io::PoseWeights::information && keys.noise > 0 && keys.translation_noise > 0) {
    graph.weights.assign(graph.edge_count(), 1 / (2 * keys.noise * keys.noise));
    graph.translation_weights.assign(graph.edge_count(), 1 / (keys.translation_noise * keys.translation_noise));
  }
  return graph;
}

Eigen::MatrixXd center_positions(Index pose_count, const auto& get_pose) {
  Eigen::MatrixXd positions(pose_count, 3);
  for (Index i = 0; i < pose_count; ++i) positions.row(i) = get_pose(i).translation();
  return positions.rowwise() - positions.colwise().mean();
}

Instance generate_pose_graph_instance(const PoseGraphKeys& keys, Source& source) {
  require(keys.n >= 2, "pose-graph: n must be >= 2, got {}", keys.n);
  require(keys.dimension == 2 || keys.dimension == 3, "pose-graph: dimension must be 2 or 3, got {}", keys.dimension);
  for (const auto& [name, value] : {std::pair("noise", keys.noise), {"translation_noise", keys.translation_noise}}) {
    require(value == 0 || (value >= 1e-20 && value <= 1e20), "pose-graph: {} must be 0 or in [1e-20, 1e20], got {}",
            name, value);
  }
  for (const auto& [name, value] :
       {std::pair("closure_probability", keys.closure_probability), {"outlier_fraction", keys.outlier_fraction}}) {
    require(value >= 0 && value <= 1, "pose-graph: {} must be in [0, 1], got {}", name, value);
  }
  require_memory(4000 * static_cast<double>(keys.n), fmt::format("a pose graph with n={}", keys.n));
  const Walk walk = generate_walk(keys, source.random());
  io::PoseGraph graph = measure_walk(walk, keys, source.random());
  source.data_ready();

  const Eigen::MatrixXd truth = center_positions(keys.n, [&](Index i) { return walk.poses[i]; });
  const auto compute_error = [truth](const Answer& answer) {
    const Eigen::MatrixXd positions =
        center_positions(truth.rows(), [&](Index i) { return io::load_pose(answer.output, i); });
    return compute_distance_up_to_rotation(truth, positions) / truth.norm();
  };
  return {PoseGraphOptimization(std::move(graph), keys),
          Truth{compute_error, 1e-5 + std::min(2 * (keys.noise + keys.translation_noise), 0.3)}};
}

Instance make_pose_graph_instance(const PoseGraphKeys& keys, Source& source) {
  if (!keys.file) return generate_pose_graph_instance(keys, source);
  io::PoseGraph graph = io::read_g2o(keys.file, keys.weights);
  source.data_ready();
  return PoseGraphOptimization(std::move(graph), keys);
}

}  // namespace

[[gnu::cold]] void register_pose_graph(Registry& registry) {
  using ProblemKey = Key<PoseGraphKeys>;
  const auto inherit = []<class T>(T PoseGraphOptimization::Options::* member) -> T PoseGraphKeys::* { return member; };
  registry.add_problem<PoseGraphKeys>(
      "pose-graph", "Poses from noisy relative poses, with a proof of optimality",
      {ProblemKey("file", &PoseGraphKeys::file, "a g2o or TORO pose graph"),
       ProblemKey("weights", &PoseGraphKeys::weights, {"information", "unit"},
                  "the edge weights: from the information matrices, or all 1"),
       ProblemKey("initialization", inherit(&PoseGraphKeys::initialization), {"auto", "file", "random"},
                  "the initial point: a linear estimate, the file's vertices, or random"),
       ProblemKey("require_proof", inherit(&PoseGraphKeys::require_proof),
                  "factor the certificate's matrix even beyond the budget of time and memory"),
       ProblemKey("loss", inherit(&PoseGraphKeys::loss), {"none", "huber", "cauchy", "tukey"},
                  "the robust loss on loop closures"),
       ProblemKey("loss_scale", inherit(&PoseGraphKeys::loss_scale),
                  "the residual norm at which the loss departs from its square (default: from the median residual)"),
       ProblemKey("n", &PoseGraphKeys::n, "the pose count of the random walk").mark_generator_only(),
       ProblemKey("dimension", &PoseGraphKeys::dimension, "the spatial dimension, 2 or 3").mark_generator_only(),
       ProblemKey("noise", &PoseGraphKeys::noise, "the standard deviation of each angle, in radians")
           .mark_generator_only(),
       ProblemKey("translation_noise", &PoseGraphKeys::translation_noise,
                  "the standard deviation of each translation entry, in steps")
           .mark_generator_only(),
       ProblemKey("closure_probability", &PoseGraphKeys::closure_probability,
                  "the probability of a loop closure where the walk returns")
           .mark_generator_only(),
       ProblemKey("outlier_fraction", &PoseGraphKeys::outlier_fraction, "the probability that a loop closure is false")
           .mark_generator_only()},
      make_pose_graph_instance);
}

}  // namespace ridable
