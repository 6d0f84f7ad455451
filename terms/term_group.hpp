// The terms of one type are stored and evaluated together. Only the calls of the user's function are templates: they
// write residuals and Jacobians to a buffer, which the library weights and accumulates.
#pragma once

#include <ridable/framework/linalg/memory.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/terms/loss.hpp>
#include <ridable/terms/variables.hpp>

namespace ridable {

constexpr Index pad_to_lanes(Index size) { return (size + autodiff::dual_lane_count - 1) & -autodiff::dual_lane_count; }

/// Where a run stores one variable's data.
struct VariableLocation {
  std::int32_t point_offset;
  std::int32_t gradient_offset;  ///< in a gradient whose variables are padded to dual_lane_count entries
  Index embedding_offset;        ///< of the row-major derivative of its coordinates; negative for the identity
  const VariableSpace* space;
};

struct TermInput {
  const VariableLocation* locations;
  const double* point;
  const double* embeddings;
};

class RIDABLE_API TermGroup {
 public:
  virtual ~TermGroup() = default;

  /// Each of these writes `row_count` values per term in `terms`.
  virtual void compute_values(const TermInput& input, linalg::Range terms, double* values) const = 0;
  /// Writes rows of get_stride() entries: for each term its Jacobian, or an energy's gradient and, if
  /// `has_second_derivatives`, its Hessian.
  virtual void compute_derivatives(const TermInput& input, linalg::Range terms, double* values, double* rows) const = 0;
  /// Adds the energies' gradients to the padded `gradient`. Requires `has_second_derivatives`.
  virtual void add_gradients(const TermInput& /*input*/, linalg::Range /*terms*/, double* /*gradient*/) const {}

  Index size() const { return std::ssize(term_indices); }
  Index get_stride() const { return pad_to_lanes(column_count); }
  Index get_arity() const { return std::ssize(dimensions); }
  const std::int32_t* get_variables(Index term) const { return variable_indices.data() + term * get_arity(); }
  ConstSpan get_weight(Index term) const {
    if (term >= std::ssize(weight_ends)) return {};
    return {weights.data() + (term == 0 ? 0 : weight_ends[term - 1]), weights.data() + weight_ends[term]};
  }

  /// Reallocation would take much of the time of a tiny problem.
  static constexpr std::size_t initial_capacity = 32;

  const void* type_key = nullptr;
  bool is_energy = false;
  bool has_second_derivatives = false;
  Index row_count = 0;
  Index column_count = 0;
  std::vector<int> dimensions;  ///< of each argument
  std::vector<int> first_columns;

  std::vector<std::int32_t> term_indices;  ///< in the order of the whole problem
  std::vector<std::int32_t> variable_indices;
  /// These end at the last term that has a weight or a loss. A weight W, with W'W the information matrix, is a scalar,
  /// a diagonal or a column-major matrix, and ends at weight_ends[term].
  std::vector<Index> weight_ends;
  std::vector<double> weights;
  std::vector<Loss> losses;
};

/// Whether the functions below may be compiled for AVX2 and FMA. It follows RIDABLE_SIMD.
RIDABLE_API bool supports_avx2();

[[noreturn]] RIDABLE_API void throw_term_size_error(const TermGroup& group, Index term, const char* quantity,
                                                    Index actual, Index expected);

#if defined(__x86_64__) && !defined(__AVX2__)
#define RIDABLE_TERM_TARGET gnu::target("avx2,fma"),
#else
#define RIDABLE_TERM_TARGET
#endif

/// Calls `body` with everything inlined, so the user's function uses AVX2 even in a portable build.
template <class Body>
[[RIDABLE_TERM_TARGET gnu::flatten]] void call_inlined(const Body& body) {
  body();
}
#undef RIDABLE_TERM_TARGET

void call_vectorized(const auto& body) { supports_avx2() ? call_inlined(body) : body(); }

}  // namespace ridable
