#include <ridable/framework/autodiff/tape.hpp>
#include <ridable/framework/base/error.hpp>

#include <algorithm>
#include <atomic>
#include <bit>
#include <ranges>

namespace ridable::autodiff {

constinit thread_local Recorder recorder;

namespace {

constexpr Index max_partials_per_node = 5;
constexpr Index nodes_per_reservation = 1024;

Index get_slot(Key key) { return static_cast<Index>(key & slot_mask); }

bool is_used(double adjoint) { return std::bit_cast<std::uint64_t>(adjoint) != std::bit_cast<std::uint64_t>(-0.0); }

Key make_recording_key() {
  static std::atomic<Key> recording_count = 0;
  return (1 + recording_count++ % ((Traced::invalid_key >> 32) - 1)) << 32;
}

// Leaves room for the nodes of one reservation, which take their slots without a check.
void require_slots(Index count) {
  if (get_slot(recorder.next_key) + count + nodes_per_reservation <= slot_mask) return;
  throw InputError("make_autodiff_problem: the cost has more than 2^29 intermediate values; use matrix operations");
}

// Ensures `count` free entries at `position`, which points into `buffer`.
template <class T>
void reserve_entries(Buffer<T>& buffer, T*& position, Index count) {
  const Index used_count = position - buffer.data();
  if (used_count + count <= std::ssize(buffer)) return;
  Buffer<T> larger(2 * (used_count + count));
  position = std::copy_n(buffer.data(), used_count, larger.data());
  buffer = std::move(larger);
}

// One operand of a node, with the node's derivatives with respect to it.
struct Edge {
  Index slot;
  double first, second;
};

template <bool IsBackward>
Edge read_edge(std::uint32_t operand, double*& partials) {
  if ((operand & general_flag) == 0) return {get_slot(operand), (operand & negated_flag) != 0 ? -1.0 : 1.0, 0};
  const double* pair = IsBackward ? partials -= 2 : std::exchange(partials, partials + 2);
  return {get_slot(operand), pair[0], pair[1]};
}

}  // namespace

void reserve_nodes() {
  require_slots(0);
  reserve_entries(recorder.tape->nodes_, recorder.next_node, nodes_per_reservation);
  reserve_entries(recorder.tape->partials_, recorder.next_partial, max_partials_per_node * nodes_per_reservation);
  recorder.node_limit = recorder.next_node + nodes_per_reservation;
}

Tape& Tape::get_active() {
  if (recorder.tape == nullptr) throw_foreign_number_error();
  return *recorder.tape;
}

void Tape::throw_foreign_number_error() {
  throw InputError(
      "make_autodiff_problem: the cost uses a traced number from an earlier call, or on another thread; expected each "
      "one to stay within one call and its thread");
}

Key Tape::add_slots(Index count) {  // NOLINT(*-member-functions-to-static): only valid for the active tape
  require_slots(count);
  return std::exchange(recorder.next_key, recorder.next_key + count);
}

void Tape::add_operation(std::unique_ptr<Operation> operation, Key first_output) {
  steps_.emplace_back(std::move(operation), get_slot(first_output), get_slot(recorder.next_key));
}

double Tape::record(ConstSpan x, FunctionRef<Traced(std::span<const Traced>)> cost) {
  // Recordings nest if a cost solves another problem, or if a waiting thread takes another task.
  struct Scope {
    Recorder enclosing = recorder;
    ~Scope() { recorder = enclosing; }
  } const scope;
  recorder = {this, make_recording_key() + 1, nodes_.data(), nodes_.data(), partials_.data()};
  steps_.clear();
  adjoints_.clear();
  storage_.begin_recording();

  point_ = x;
  traced_point_.resize(x.size());
  const Key first_key = add_slots(std::ssize(x));
  for (std::size_t i = 0; i < x.size(); ++i) traced_point_[i] = {x[i], 1, 0, first_key + i};
  result_ = cost(traced_point_);
  if (result_.is_constant()) {
    result_ = Traced(result_.value);
  } else if ((result_.key ^ first_key) >> 32 != 0) {
    throw_foreign_number_error();
  }
  storage_.end_recording();
  end_ = recorder;
  return result_.value;
}

// Calls visit_node(slot, left, right, mixed, partials) and visit_step(step) in reverse order of evaluation.
template <class VisitNode, class VisitStep>
void Tape::sweep_backward(VisitNode visit_node, VisitStep visit_step) {
  const Node* node = end_.next_node;
  double* partials = end_.next_partial;
  Index slot = get_slot(end_.next_key);
  for (Index k = std::ssize(steps_);; slot = steps_[k].begin) {
    for (const Index begin = k > 0 ? steps_[k - 1].end : 1 + std::ssize(point_); slot > begin;) {
      const Node operands = *--node;
      double* const partials_end = partials;
      if (((operands.left | operands.right) & general_flag) == 0) {
        // A plain sum or difference gets its own, shorter copy of the visitor.
        visit_node(--slot, read_edge<true>(operands.left, partials), read_edge<true>(operands.right, partials), 0, {});
        continue;
      }
      const double mixed = (operands.right & coupled_flag) != 0 ? *--partials : 0;
      const Edge right = read_edge<true>(operands.right, partials);
      const Edge left = read_edge<true>(operands.left, partials);
      visit_node(--slot, left, right, mixed, Span(partials, partials_end));
    }
    if (k == 0) return;
    visit_step(steps_[--k]);
  }
}

void Tape::compute_adjoints() {
  if (!adjoints_.empty()) return;
  adjoints_.assign(get_slot(end_.next_key), -0.0);
  double* const adjoints = adjoints_.data();
  adjoints[get_slot(result_.key)] = result_.first + 0.0;  // adding +0 turns -0 into +0
  sweep_backward(
      [adjoints](Index slot, Edge left, Edge right, double /*mixed*/, Span partials) {
        const double adjoint = adjoints[slot];
        // With finite partials, the sweeps for Hessian products need no such test.
        if (!is_used(adjoint)) return static_cast<void>(std::ranges::fill(partials, 0));
        adjoints[left.slot] += left.first * adjoint + 0.0;
        adjoints[right.slot] += right.first * adjoint + 0.0;
      },
      [adjoints](Step& step) {
        step.is_used = std::any_of(adjoints + step.begin, adjoints + step.end, is_used);
        if (step.is_used) step.operation->propagate_adjoints({nullptr, adjoints, nullptr});
      });
}

void Tape::compute_gradient(Span out) {
  compute_adjoints();
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = adjoints_[1 + i] + 0.0;
}

void Tape::multiply_hessian(ConstSpan v, Span out) {
  compute_adjoints();
  tangents_.resize(adjoints_.size());
  adjoint_tangents_.assign(adjoints_.size(), 0);
  const Sweep sweep{tangents_.data(), adjoints_.data(), adjoint_tangents_.data()};
  double* const tangents = sweep.tangents;
  tangents[0] = 0;
  double* tangent = std::ranges::copy(v, tangents + 1).out;

  const Node* node = nodes_.data();
  double* partials = partials_.data();
  const auto sweep_nodes_until = [&](Index end) {
    for (; tangent < tangents + end; ++node) {
      const Edge left = read_edge<false>(node->left, partials);
      const Edge right = read_edge<false>(node->right, partials);
      if ((node->right & coupled_flag) != 0) ++partials;
      *tangent++ = left.first * tangents[left.slot] + right.first * tangents[right.slot];
    }
  };
  for (const Step& step : steps_) {
    sweep_nodes_until(step.begin);
    step.is_used ? step.operation->propagate_tangents(sweep) : std::fill(tangent, tangents + step.end, 0.0);
    tangent = tangents + step.end;
  }
  sweep_nodes_until(std::ssize(tangents_));

  sweep.adjoint_tangents[get_slot(result_.key)] = result_.second * tangents[get_slot(result_.key)];
  sweep_backward(
      [sweep](Index slot, Edge left, Edge right, double mixed, Span node_partials) {
        double left_change = left.first * sweep.adjoint_tangents[slot];
        double right_change = right.first * sweep.adjoint_tangents[slot];
        if (!node_partials.empty()) {
          const double left_tangent = sweep.adjoints[slot] * sweep.tangents[left.slot];
          const double right_tangent = sweep.adjoints[slot] * sweep.tangents[right.slot];
          left_change += left.second * left_tangent + mixed * right_tangent;
          right_change += right.second * right_tangent + mixed * left_tangent;
        }
        sweep.adjoint_tangents[left.slot] += left_change;
        sweep.adjoint_tangents[right.slot] += right_change;
      },
      [&sweep](const Step& step) {
        if (step.is_used) step.operation->propagate_adjoint_tangents(sweep);
      });
  std::copy_n(sweep.adjoint_tangents + 1, out.size(), out.begin());
}

}  // namespace ridable::autodiff
