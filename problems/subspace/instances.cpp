#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/eigenvector/planted_spectrum.hpp>
#include <ridable/problems/subspace/subspace.hpp>

#include <cmath>

namespace ridable {
namespace {

struct SubspaceOptions {
  io::Input file;
  io::Input mass;
  Index k = 3;
  Subspace::Which which = Subspace::Which::largest;
  Index n = 100;
  double gap = 0.1;
  Field field = Field::real;
  double dominance = 1;
  double decay = 1;
  double penalty = 0;
  double mass_ratio = 1;
};

Eigen::VectorXd make_target_eigenvalues(const SubspaceOptions& options) {
  const Index k = options.k;
  require(k >= 1 && k <= options.n, "subspace: k must be in [1, n], got n={}, k={}", options.n, k);
  require(options.dominance >= 1 && options.decay >= 1 && options.dominance * options.decay <= 1e15,
          "subspace: dominance and decay must be >= 1 with a product <= 1e15, got dominance={}, decay={}",
          options.dominance, options.decay);
  require_memory(8 * static_cast<double>(k), "the target eigenvalues");
  Eigen::VectorXd eigenvalues = Eigen::VectorXd::LinSpaced(k, 2, 1);
  eigenvalues[0] *= options.dominance;
  for (Index j = 0; j < k - 1; ++j)
    eigenvalues[j] *= std::pow(options.decay, 1 - static_cast<double>(j) / static_cast<double>(k - 1));
  eigenvalues[k - 1] = 1;
  if (options.which == Subspace::Which::smallest) eigenvalues = -eigenvalues;
  return eigenvalues;
}

Instance generate_subspace_instance(const SubspaceOptions& options, Source& source) {
  require(!options.mass, "subspace: mass requires file; for a generated matrix, set mass_ratio");
  const Eigen::VectorXd target_eigenvalues = make_target_eigenvalues(options);
  const PlantedSpectrum planted =
      generate_planted_spectrum({options.n, options.gap, options.field, options.penalty, options.mass_ratio},
                                as_span(target_eigenvalues), source.random());
  const Layout layout{options.n, options.k, options.field};
  Vector expected_basis(layout.size());
  layout.from_array(planted.eigenvectors, expected_basis);
  const HermitianMatrix matrix = planted.matrix;
  source.data_ready();
  const Subspace problem = planted.mass ? Subspace(matrix, *planted.mass, options.k, options.which)
                                        : Subspace(matrix, options.k, options.which);
  return {problem,
          Truth{[=](const Answer& answer) { return problem.distance(expected_basis, answer.result.coordinates); }}};
}

Instance make_subspace_instance(const SubspaceOptions& options, Source& source) {
  if (!options.file) return generate_subspace_instance(options, source);
  const HermitianMatrix matrix = io::read_hermitian(options.file);
  const auto mass = options.mass ? std::optional(io::read_hermitian(options.mass)) : std::nullopt;
  source.data_ready();
  return mass ? Subspace(matrix, *mass, options.k, options.which) : Subspace(matrix, options.k, options.which);
}

}  // namespace

[[gnu::cold]] void register_subspace(Registry& registry) {
  using K = Key<SubspaceOptions>;
  registry.add_problem<SubspaceOptions>(
      "subspace", "The k extreme eigenvectors of a symmetric or Hermitian matrix",
      {K("file", &SubspaceOptions::file, "the matrix, dense or sparse"),
       K("mass", &SubspaceOptions::mass, "the positive definite M of A x = lambda M x, dense or sparse"),
       K("k", &SubspaceOptions::k, "the number of eigenvectors"),
       K("which", &SubspaceOptions::which, {"largest", "smallest"}, "the end of the spectrum, by signed value"),
       K("n", &SubspaceOptions::n, "the order of the matrix").mark_generator_only(),
       K("gap", &SubspaceOptions::gap, "the spectral gap after eigenvalue k").mark_generator_only(),
       K("field", &SubspaceOptions::field, {"real", "complex"}, "the scalar field").mark_generator_only(),
       K("dominance", &SubspaceOptions::dominance, "a factor on the first eigenvalue, if k > 1").mark_generator_only(),
       K("decay", &SubspaceOptions::decay, "a geometric decay from the first eigenvalue to eigenvalue k")
           .mark_generator_only(),
       K("penalty", &SubspaceOptions::penalty, "a term on a tenth of the diagonal that clamps those entries")
           .mark_generator_only(),
       K("mass_ratio", &SubspaceOptions::mass_ratio, "the range of a graded diagonal mass matrix")
           .mark_generator_only()},
      make_subspace_instance);
}

}  // namespace ridable
