#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/graph.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/manifolds/common/sphere_product.hpp>
#include <ridable/problems/common/phase_distance.hpp>
#include <ridable/problems/unit_diagonal/random_graph.hpp>
#include <ridable/problems/unit_diagonal/synchronization.hpp>

#include <fmt/format.h>

#include <functional>
#include <numbers>

namespace ridable {
namespace {

struct SyncKeys {
  io::Input file;
  bool require_proof = false;
  Index n = 200;
  double noise = 1;
  std::optional<double> degree;
  double weight_spread = 0;
  double outliers = 0;
};

struct CommunityKeys {
  io::Input file;
  io::Input labels;
  Synchronization::Centering centering = Synchronization::Centering::automatic;
  bool require_proof = false;
  Index n = 200;
  double within = 12;
  double across = 2;
  double group_fraction = 0.5;
  double degree_spread = 0;
  double weight_spread = 0;
  Index isolated = 0;
};

// Returns the number of mismatched signs, minimized over a global sign flip. An entry 0 of `truth` matches any sign.
Index count_sign_errors(const Array& estimate, const Array& truth) {
  const auto products = estimate.matrix().array() * truth.matrix().array();
  return std::min((products < 0).count(), (products > 0).count());
}

Truth make_sign_ground_truth(const Array& z) {
  return {[z](const Answer& answer) {
            return static_cast<double>(count_sign_errors(answer.output, z)) / z.matrix().squaredNorm();
          },
          0};
}

// Applies the keys outliers and weight_spread to a measurement, whose modulus is 1 without noise.
Complex distort_measurement(Complex measurement, Field field, const SyncKeys& keys, Random& random) {
  if (keys.outliers > 0 && random.uniform() < keys.outliers) {
    const Complex phase = std::polar(1.0, 2 * std::numbers::pi * random.uniform());
    measurement *= field == Field::real ? std::copysign(1.0, phase.real()) : phase;
  }
  return measurement * sample_log_normal(keys.weight_spread, random);
}

// Measures the pairs of a path, which connects the graph, and random other pairs up to the mean degree.
HermitianMatrix generate_sparse_observations(const Array& z, const SyncKeys& keys, Random& random) {
  const Array phases = z.convert_to_field(Field::complex);
  const auto truth = as_vector<Complex>(phases.values());
  SparseEntries entries{.field = z.field()};
  const auto add_measurement = [&](Index i, Index j) {
    Complex noise = random.normal();
    if (z.field() == Field::complex) noise = Complex(noise.real(), random.normal()) / std::numbers::sqrt2;
    const Complex value =
        distort_measurement(truth[i] * std::conj(truth[j]) + keys.noise * noise, z.field(), keys, random);
    entries.add(i, j, value);
    entries.add(j, i, std::conj(value));
  };
  for (Index i = 1; i < keys.n; ++i) add_measurement(i, i - 1);
  const double edge_probability = std::min((*keys.degree - 2) / static_cast<double>(keys.n), 1.0);
  generate_random_graph(keys.n, edge_probability, {}, random).for_each([&](Index i, Index j, Complex /*weight*/) {
    if (j < i - 1) add_measurement(i, j);
  });
  return AnyMatrix(SparseMatrix(keys.n, keys.n, std::move(entries)));
}

// Returns z z' + noise W, where W is Hermitian with a zero diagonal and standard normal off-diagonal entries.
template <class Scalar>
HermitianMatrix generate_observation_matrix(const Array& z, const SyncKeys& keys, Random& random) {
  if (keys.degree) return generate_sparse_observations(z, keys, random);
  Array observations({z.size(), z.size()}, z.field());
  random.fill_normal(observations.values(), keys.noise / std::sqrt(get_scalar_width(z.field())));
  const auto truth = as_vector<Scalar>(z.values());
  auto c = observations.matrix<Scalar>();
  for (Index i = 0; i < c.rows(); ++i) {
    c(i, i) = 1;
    for (Index j = 0; j < i; ++j) {
      c(i, j) += truth[i] * Eigen::numext::conj(truth[j]);
      if (keys.outliers > 0 || keys.weight_spread > 0) {
        const Complex value = distort_measurement(c(i, j), z.field(), keys, random);
        if constexpr (scalar_field_v<Scalar> == Field::real) {
          c(i, j) = value.real();
        } else {
          c(i, j) = value;
        }
      }
      c(j, i) = Eigen::numext::conj(c(i, j));
    }
  }
  return observations;
}

Instance make_synchronization_instance(Field field, const SyncKeys& keys, Source& source) {
  const auto make_job = std::bind_back(field == Field::real ? Synchronization::signs : Synchronization::phases,
                                       SynchronizationOptions{keys.require_proof});
  if (keys.file) {
    const HermitianMatrix c = io::read_hermitian(keys.file);
    source.data_ready();
    return make_job(c);
  }
  require(keys.n >= 1, "n must be >= 1, got {}", keys.n);
  require(keys.noise >= 0, "noise must be >= 0, got {}", keys.noise);
  require(keys.degree.value_or(2) >= 2, "degree must be >= 2, got {}", keys.degree.value_or(2));
  require(keys.outliers >= 0 && keys.outliers <= 1, "outliers must be in [0, 1], got {}", keys.outliers);
  validate_log_spread("weight_spread", keys.weight_spread);
  const auto n = static_cast<double>(keys.n);
  const double bytes_per_row =
      keys.degree ? 500 + 100 * std::min(*keys.degree, n) : 10 * n * static_cast<double>(get_scalar_width(field));
  require_memory(n * bytes_per_row, fmt::format("a matrix with n={}", keys.n));
  Array z({keys.n}, field);
  SphereProductManifold({keys.n, 1, field, true}).random_point(source.random(), z.values());
  const HermitianMatrix c = field == Field::real ? generate_observation_matrix<double>(z, keys, source.random())
                                                 : generate_observation_matrix<Complex>(z, keys, source.random());
  source.data_ready();
  if (field == Field::real) return {make_job(c), make_sign_ground_truth(z)};

  const auto compute_error = [z, n](const Answer& answer) {
    return compute_distance_up_to_phase(Field::complex, answer.output.values(), z.values()) / std::sqrt(n);
  };
  // The maximum-likelihood estimate has an RMS error of about noise / sqrt(2 degree), if the graph is an expander.
  const double noise = std::sqrt(keys.noise * keys.noise + keys.outliers);
  return {make_job(c), Truth{compute_error, std::clamp(2 * noise / std::sqrt(keys.degree.value_or(n)), 1e-5, 0.5)}};
}

// Adds the metric "misclassified", computed against the ground-truth `labels`.
class LabeledSynchronization : public Synchronization {
 public:
  LabeledSynchronization(Synchronization job, Array labels)
      : Synchronization(std::move(job)), labels_(std::move(labels)) {}

 private:
  Answer compute_answer(const Solver& solver, const RunOptions& options) const override {
    Answer answer = Synchronization::compute_answer(solver, options);
    answer.metrics.push_back({"misclassified", count_sign_errors(answer.output, labels_)});
    return answer;
  }

  Array labels_;
};

Instance read_community_instance(const CommunityKeys& keys, Source& source) {
  io::Graph graph = io::read_graph(keys.file);
  const std::vector<int> labels = keys.labels ? io::read_labels(keys.labels, graph) : std::vector<int>();
  const HermitianMatrix weights = AnyMatrix(std::move(graph.weights));
  source.data_ready();
  Synchronization job =
      Synchronization::communities(weights, keys.centering, std::move(graph.names), {keys.require_proof});
  if (labels.empty()) return job;
  return LabeledSynchronization(std::move(job), Eigen::VectorXi::Map(labels.data(), std::ssize(labels)));
}

Instance generate_community_instance(const CommunityKeys& keys, Source& source) {
  require(!keys.labels, "community: 'labels' is set but 'file' is not; set both, or omit 'labels'");
  require(keys.n >= 2, "community: n must be >= 2, got {}", keys.n);
  require(keys.across >= 0 && keys.within > keys.across,
          "community: expected within > across >= 0, got within={}, across={}", keys.within, keys.across);
  require(keys.group_fraction > 0 && keys.group_fraction < 1, "community: group_fraction must be in (0, 1), got {}",
          keys.group_fraction);
  require(keys.isolated >= 0, "community: isolated must be >= 0, got {}", keys.isolated);
  const auto n = static_cast<double>(keys.n);
  require_memory(n * (500 + 20 * std::min(keys.within * std::log(n), n)) + 200 * static_cast<double>(keys.isolated),
                 fmt::format("a graph with n={} and isolated={}", keys.n, keys.isolated));
  const Index vertex_count = keys.n + keys.isolated;
  Array z({vertex_count});
  z.matrix().setZero();
  const auto count_group_members = [&](Index prefix_length) {
    return std::ceil(keys.group_fraction * static_cast<double>(prefix_length));
  };
  for (Index i = 0; i < keys.n; ++i) z.values()[i] = count_group_members(i + 1) > count_group_members(i) ? 1 : -1;
  source.random().shuffle(z.values().first(keys.n));

  const double probability_scale = std::log(n) / n;
  const double within_probability = std::min(keys.within * probability_scale, 1.0);
  const auto should_keep_edge = [&](Index i, Index j) {
    return z.values()[i] == z.values()[j] ||
           source.random().uniform() * within_probability < keys.across * probability_scale;
  };
  SparseMatrix graph = generate_random_graph(keys.n, within_probability, {keys.degree_spread, keys.weight_spread},
                                             source.random(), should_keep_edge);
  if (keys.isolated > 0) {
    SparseEntries entries;
    graph.for_each([&](Index i, Index j, Complex weight) { entries.add(i, j, weight); });
    graph = SparseMatrix(vertex_count, vertex_count, std::move(entries));
  }
  const HermitianMatrix weights = AnyMatrix(std::move(graph));
  source.data_ready();
  return {LabeledSynchronization(Synchronization::communities(weights, keys.centering, {}, {keys.require_proof}), z),
          make_sign_ground_truth(z)};
}

}  // namespace

[[gnu::cold]] void register_synchronization(Registry& registry) {
  constexpr const char* require_proof_summary =
      "factor the certificate's matrix even if that takes much longer than the solve";
  using SyncKey = Key<SyncKeys>;
  const std::vector<SyncKey> keys{
      SyncKey("file", &SyncKeys::file, "the matrix C, dense or sparse"),
      SyncKey("require_proof", &SyncKeys::require_proof, require_proof_summary),
      SyncKey("n", &SyncKeys::n, "the number of unknowns").mark_generator_only(),
      SyncKey("noise", &SyncKeys::noise, "the standard deviation of the noise in C").mark_generator_only(),
      SyncKey("degree", &SyncKeys::degree,
              "the mean measurement count of an unknown, from 2 for a chain; all pairs by default")
          .mark_generator_only(),
      SyncKey("weight_spread", &SyncKeys::weight_spread, "the standard deviation of the log measurement weights")
          .mark_generator_only(),
      SyncKey("outliers", &SyncKeys::outliers, "the fraction of measurements with a random sign or phase")
          .mark_generator_only()};
  registry.add_problem<SyncKeys>("phase-sync", "Phases from their noisy pairwise differences", keys,
                                 std::bind_front(make_synchronization_instance, Field::complex));
  registry.add_problem<SyncKeys>("z2-sync", "Signs from their noisy pairwise products", keys,
                                 std::bind_front(make_synchronization_instance, Field::real));

  using CommunityKey = Key<CommunityKeys>;
  registry.add_problem<CommunityKeys>(
      "community", "The two communities of a graph",
      {CommunityKey("file", &CommunityKeys::file, "the graph"),
       CommunityKey("labels", &CommunityKeys::labels, "ground-truth classes, for the metric misclassified"),
       CommunityKey("centering", &CommunityKeys::centering, {"uniform", "degree", "auto"},
                    "the expected edge weight: the mean, by the endpoint degrees, or both with a refinement"),
       CommunityKey("require_proof", &CommunityKeys::require_proof, require_proof_summary),
       CommunityKey("n", &CommunityKeys::n, "the number of vertices").mark_generator_only(),
       CommunityKey("within", &CommunityKeys::within, "the edge probability within a community, in units of log(n)/n")
           .mark_generator_only(),
       CommunityKey("across", &CommunityKeys::across, "the edge probability between communities, in units of log(n)/n")
           .mark_generator_only(),
       CommunityKey("group_fraction", &CommunityKeys::group_fraction, "the fraction of the vertices in one community")
           .mark_generator_only(),
       CommunityKey("degree_spread", &CommunityKeys::degree_spread,
                    "the standard deviation of the log expected degrees")
           .mark_generator_only(),
       CommunityKey("weight_spread", &CommunityKeys::weight_spread, "the standard deviation of the log edge weights")
           .mark_generator_only(),
       CommunityKey("isolated", &CommunityKeys::isolated, "the number of additional vertices without edges")
           .mark_generator_only()},
      [](const CommunityKeys& keys, Source& source) {
        return keys.file ? read_community_instance(keys, source) : generate_community_instance(keys, source);
      });
}

}  // namespace ridable
