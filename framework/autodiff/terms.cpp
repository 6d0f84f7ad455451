// Entrywise functions and their sums as one operation: output k & mask is the sum of its terms u_k(slot_k).
#include <ridable/framework/autodiff/operand.hpp>

#include <algorithm>
#include <array>

namespace ridable::autodiff {
namespace {

constexpr Index entrywise_mask = -1;

// Whether the keys are consecutive slots of this recording, whatever their flags. `flags` gets the union of those.
bool are_slots_consecutive(const Terms& terms, Key& flags) {
  const Key first_key = (recorder.next_key >> 32 << 32) + (terms.keys[0] & slot_mask);
  Key difference = 0;
  for (Index k = 0; k < terms.count; ++k) difference |= terms.keys[k] ^ (first_key + k);
  flags = difference & (general_flag | negated_flag);
  return difference == flags;
}

// Replaces each key by its slot, and clears the derivatives of constants. Returns whether any term is variable.
bool convert_keys_to_slots(const Terms& terms) {
  bool has_variable = false;
  for (Index k = 0; k < terms.count; ++k) {
    if (terms.keys[k] >> 32 == 0) {
      terms.set(k, terms.values[k]);
      continue;
    }
    if ((terms.keys[k] ^ recorder.next_key) >> 32 != 0) Tape::throw_foreign_number_error();
    terms.keys[k] &= slot_mask;
    has_variable = true;
  }
  return has_variable;
}

// Returns the sums of the terms with even and with odd index.
std::array<double, 2> sum_alternating_terms(Index count, const auto& get_term) {
  std::array<double, 8> sums{};
  Index k = 0;
  for (; k + 8 <= count; k += 8) {
    for (Index lane = 0; lane < 8; ++lane) sums[lane] += get_term(k + lane);
  }
  for (; k < count; ++k) sums[k & 1] += get_term(k);
  return {(sums[0] + sums[2]) + (sums[4] + sums[6]), (sums[1] + sums[3]) + (sums[5] + sums[7])};
}

// The template arguments select vectorizable loops: consecutive slots need no index array.
template <Index Mask, bool IsConsecutive>
class TermsOperation : public Operation {
 public:
  TermsOperation(Operand<double> output, const Terms& terms)
      : terms_(terms), first_input_(terms.keys[0] & slot_mask), output_(output) {}

  void propagate_adjoints(const Sweep& sweep) override {
    const auto adjoints = get_output_reader(sweep.adjoints);
    for (Index k = 0; k < terms_.count; ++k) sweep.adjoints[get_input(k)] += terms_.first[k] * adjoints(k) + 0.0;
  }

  void propagate_tangents(const Sweep& sweep) override {
    const auto get_term = [&](Index k) { return terms_.first[k] * sweep.tangents[get_input(k)]; };
    double* const tangents = output_.in(sweep.tangents).data;
    if constexpr (Mask == entrywise_mask) {
      for (Index k = 0; k < terms_.count; ++k) tangents[k] = get_term(k);
    } else {
      const auto [even, odd] = sum_alternating_terms(terms_.count, get_term);
      tangents[0] = even;
      tangents[Mask] = Mask == 0 ? even + odd : odd;
    }
  }

  void propagate_adjoint_tangents(const Sweep& sweep) override {
    const auto adjoints = get_output_reader(sweep.adjoints);
    const auto adjoint_tangents = get_output_reader(sweep.adjoint_tangents);
    for (Index k = 0; k < terms_.count; ++k) {
      sweep.adjoint_tangents[get_input(k)] +=
          terms_.first[k] * adjoint_tangents(k) + terms_.second[k] * adjoints(k) * sweep.tangents[get_input(k)];
    }
  }

 private:
  Key get_input(Index k) const { return IsConsecutive ? first_input_ + k : terms_.keys[k]; }

  auto get_output_reader(double* array) const {
    const double* outputs = output_.in(array).data;
    return [outputs, first = outputs[0]](Index k) { return Mask == 0 ? first : outputs[k & Mask]; };
  }

  Terms terms_;
  Key first_input_;
  Operand<double> output_;
};

// Returns the key of the first output, or 0 if the terms are constant.
template <Index Mask>
Key record_terms(const Terms& terms) {
  if (terms.count == 0) return 0;
  const Operand<double> output(nullptr, Mask == entrywise_mask ? terms.count : Mask + 1, 1);
  if (Key flags = 0; are_slots_consecutive(terms, flags)) {
    if (Mask == entrywise_mask && flags == 0) return terms.keys[0];
    return record_operation<TermsOperation<Mask, true>>(true, output, terms).key;
  }
  return record_operation<TermsOperation<Mask, false>>(convert_keys_to_slots(terms), output, terms).key;
}

}  // namespace

Terms::Terms(Index count)
    : count(count),
      values(Tape::get_active().storage().allocate(4 * count)),
      first(values + count),
      second(first + count),
      keys(reinterpret_cast<Key*>(second + count)) {}

Key Terms::record_entries() const { return record_terms<entrywise_mask>(*this); }

Traced Terms::record_sum() const {
  return Traced::make_output(as_vector(ConstSpan(values, count)).sum(), record_terms<0>(*this));
}

TracedComplex Terms::record_complex_sum() const {
  const Complex sum = as_vector<Complex>(ConstSpan(values, count)).sum();
  const Key key = record_terms<1>(*this);
  return {Traced::make_output(sum.real(), key), Traced::make_output(sum.imag(), key, 1)};
}

// The logarithms would take most of the time of a log-likelihood, so a group of terms shares that of their product.
Traced Terms::record_sum_of_logarithms() const {
  for (Index k = 0; k < count; ++k) {
    const double inverse = 1 / values[k];
    first[k] *= inverse;
    second[k] = second[k] * inverse - first[k] * first[k];
  }
  constexpr Index group_size = 16;
  const auto arguments = as_vector(ConstSpan(values, count)).array();
  double sum = arguments.tail(count % group_size).log().sum();
  for (Index k = 0; k + group_size <= count; k += group_size) {
    const auto group = arguments.segment<group_size>(k);
    const bool is_in_range = group.minCoeff() > 1e-18 && group.maxCoeff() < 1e18;
    sum += is_in_range ? std::log(group.prod()) : group.log().sum();
  }
  return Traced::make_output(sum, record_terms<0>(*this));
}

}  // namespace ridable::autodiff
