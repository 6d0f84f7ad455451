#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/eigenvector/eigenvector.hpp>
#include <ridable/problems/eigenvector/planted_spectrum.hpp>

namespace ridable {
namespace {

struct EigenvectorKeys {
  io::Input file;
  io::Input mass;
  Eigenvector::Which which = Eigenvector::Which::largest;
  Index n = 100;
  double gap = 0.1;
  Field field = Field::real;
  double penalty = 0;
  double mass_ratio = 1;
};

Instance generate_eigenvector_instance(const EigenvectorKeys& keys, Source& source) {
  require(!keys.mass, "eigenvector: mass requires file; for a generated matrix, set mass_ratio");
  require(keys.n >= 1, "eigenvector: n must be >= 1, got {}", keys.n);
  const double target_eigenvalue = keys.which == Eigenvector::Which::largest ? 1 : -1;
  const PlantedSpectrum planted = generate_planted_spectrum(
      {keys.n, keys.gap, keys.field, keys.penalty, keys.mass_ratio}, {&target_eigenvalue, 1}, source.random());
  const HermitianMatrix matrix = planted.matrix;
  source.data_ready();
  const Eigenvector problem =
      planted.mass ? Eigenvector(matrix, *planted.mass, keys.which) : Eigenvector(matrix, keys.which);
  return {problem, Truth{[problem, v = planted.eigenvectors](const Answer& answer) {
            return problem.distance(answer.output.values(), v.values());
          }}};
}

Instance make_eigenvector_instance(const EigenvectorKeys& keys, Source& source) {
  if (!keys.file) return generate_eigenvector_instance(keys, source);
  const HermitianMatrix matrix = io::read_hermitian(keys.file);
  const auto mass = keys.mass ? std::optional(io::read_hermitian(keys.mass)) : std::nullopt;
  source.data_ready();
  return mass ? Eigenvector(matrix, *mass, keys.which) : Eigenvector(matrix, keys.which);
}

}  // namespace

[[gnu::cold]] void register_eigenvector(Registry& registry) {
  using ProblemKey = Key<EigenvectorKeys>;
  registry.add_problem<EigenvectorKeys>(
      "eigenvector", "An extreme eigenvector of a symmetric or Hermitian matrix",
      {ProblemKey("file", &EigenvectorKeys::file, "the matrix, dense or sparse"),
       ProblemKey("mass", &EigenvectorKeys::mass, "the positive definite M of A x = lambda M x, dense or sparse"),
       ProblemKey("which", &EigenvectorKeys::which, {"largest", "smallest"},
                  "the target eigenvalue, in algebraic order"),
       ProblemKey("n", &EigenvectorKeys::n, "the matrix order").mark_generator_only(),
       ProblemKey("gap", &EigenvectorKeys::gap, "the spectral gap at the target eigenvalue, 1 or -1")
           .mark_generator_only(),
       ProblemKey("field", &EigenvectorKeys::field, {"real", "complex"}, "the scalar field").mark_generator_only(),
       ProblemKey("penalty", &EigenvectorKeys::penalty, "a term on a tenth of the diagonal that clamps those entries")
           .mark_generator_only(),
       ProblemKey("mass_ratio", &EigenvectorKeys::mass_ratio, "the range of a graded diagonal mass matrix")
           .mark_generator_only()},
      make_eigenvector_instance);
}

}  // namespace ridable
