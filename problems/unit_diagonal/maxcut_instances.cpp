#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/graph.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/unit_diagonal/maxcut.hpp>
#include <ridable/problems/unit_diagonal/random_graph.hpp>

#include <fmt/format.h>

namespace ridable {
namespace {

struct MaxCutKeys {
  io::Input file;
  MaxCut::Form form = MaxCut::Form::graph;
  double gap = MaxCut::Options().gap;
  std::optional<Index> rank;
  bool require_proof = false;
  std::optional<Index> annealing_sweeps;
  Index n = 200;
  double degree = 6;
  double degree_spread = 0;
  double weight_spread = 0;
};

// A solve stores about five n x rank matrices, which dominate the memory of a sparse graph.
void check_maxcut_memory_limit(Index n, const MaxCutKeys& keys) {
  const auto rank = static_cast<double>(std::min(keys.rank.value_or(24), n));
  require_memory(40 * rank * static_cast<double>(n), fmt::format("a maxcut workspace for {} vertices", n));
}

SparseMatrix generate_maxcut_graph(const MaxCutKeys& keys, Random& random) {
  const auto max_degree = static_cast<double>(keys.n - 1);
  require(keys.n >= 2, "maxcut: n must be >= 2, got {}", keys.n);
  require(keys.degree > 0, "maxcut: degree must be > 0, got {}", keys.degree);
  check_maxcut_memory_limit(keys.n, keys);
  return generate_random_graph(keys.n, std::min(keys.degree / max_degree, 1.0),
                               {keys.degree_spread, keys.weight_spread}, random);
}

Instance make_maxcut_instance(const MaxCutKeys& keys, Source& source) {
  MaxCut::Options options{keys.form, keys.gap, keys.rank, keys.require_proof, keys.annealing_sweeps};
  std::vector<std::string> names;
  const HermitianMatrix matrix = [&]() -> HermitianMatrix {
    if (!keys.file) return AnyMatrix(generate_maxcut_graph(keys, source.random()));
    if (io::is_sdpa(keys.file.path())) {
      require(keys.form != MaxCut::Form::cost, "maxcut: form must be graph or gain for an SDPA file, got cost");
      options.form = MaxCut::Form::gain;
      return AnyMatrix(io::read_sdpa(keys.file));
    }
    if (keys.form != MaxCut::Form::graph) return io::read_hermitian(keys.file);
    io::Graph graph = io::read_graph(keys.file);
    names = std::move(graph.names);
    return AnyMatrix(std::move(graph.weights));
  }();
  check_maxcut_memory_limit(matrix.size(), keys);
  source.data_ready();
  return MaxCut(matrix, options, std::move(names));
}

}  // namespace

[[gnu::cold]] void register_maxcut(Registry& registry) {
  using ProblemKey = Key<MaxCutKeys>;
  registry.add_problem<MaxCutKeys>(
      "maxcut", "Approximate maximum cut with an upper bound, or any unit-diagonal SDP",
      {ProblemKey("file", &MaxCutKeys::file, "a graph, a matrix or an SDPA program"),
       ProblemKey("form", &MaxCutKeys::form, {"graph", "cost", "gain"},
                  "matrix interpretation: edge weights, or C in <C, Y> to minimize or maximize"),
       ProblemKey("gap", &MaxCutKeys::gap, "the tolerance on the relative duality gap"),
       ProblemKey("rank", &MaxCutKeys::rank, "the initial rank; 8 to 24 by default"),
       ProblemKey("require_proof", &MaxCutKeys::require_proof,
                  "factor the certificate's matrix even if that takes much longer than the solve"),
       ProblemKey("annealing_sweeps", &MaxCutKeys::annealing_sweeps,
                  "the sweeps of simulated annealing on the cut; 100 to 1000 by default"),
       ProblemKey("n", &MaxCutKeys::n, "the vertex count of the random graph").mark_generator_only(),
       ProblemKey("degree", &MaxCutKeys::degree, "the mean degree of the random graph").mark_generator_only(),
       ProblemKey("degree_spread", &MaxCutKeys::degree_spread, "the standard deviation of the log expected degrees")
           .mark_generator_only(),
       ProblemKey("weight_spread", &MaxCutKeys::weight_spread, "the standard deviation of the log edge weights")
           .mark_generator_only()},
      make_maxcut_instance);
}

}  // namespace ridable
