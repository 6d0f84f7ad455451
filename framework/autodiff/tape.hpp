// Reverse-mode differentiation, with Hessian products by forward over reverse (Griewank and Walther, "Evaluating
// Derivatives", 2008, chapters 3 and 5).
//
// Each variable has a slot: 0 stands for all constants, the point's coordinates follow, and then the results of scalar
// nodes and matrix operations in the order of evaluation. For a direction v, a slot y has the tangent dy = Dy[v], the
// adjoint ay = d cost / dy, and the adjoint tangent D(ay)[v].
#pragma once

#include <ridable/framework/autodiff/storage.hpp>
#include <ridable/framework/autodiff/traced.hpp>
#include <ridable/framework/base/function_ref.hpp>

#include <memory>

namespace ridable::autodiff {

/// Arrays indexed by slot. An adjoint is -0 until a result that the cost depends on has read the slot. The other slots
/// are unused and are skipped, so that their infinite derivatives do not become NaN in the gradient.
struct Sweep {
  double* tangents;
  double* adjoints;
  double* adjoint_tangents;
};

/// An operation with many inputs or outputs. After propagate_adjoints(), the other two are called for each direction.
class RIDABLE_API Operation {
 public:
  virtual ~Operation() = default;

  /// Adds to the inputs' adjoints, and leaves none at -0.
  virtual void propagate_adjoints(const Sweep& sweep) = 0;
  /// Assigns the outputs' tangents.
  virtual void propagate_tangents(const Sweep& sweep) = 0;
  /// Adds to the inputs' adjoint tangents.
  virtual void propagate_adjoint_tangents(const Sweep& sweep) = 0;
};

/// The operations of a cost at one point, and its Euclidean derivatives there.
class RIDABLE_API Tape {
 public:
  /// `closure` is the object representation of the cost, which must outlive the tape.
  explicit Tape(std::span<const std::byte> closure) : storage_(closure) {}

  /// Returns the cost at `x`, which must remain valid until the next recording. Throws InputError if the cost depends
  /// on a number from another recording or thread.
  double record(ConstSpan x, FunctionRef<Traced(std::span<const Traced>)> cost);
  void compute_gradient(Span out);
  void multiply_hessian(ConstSpan v, Span out);

  /// Returns the tape that this thread is recording. Throws InputError if there is none.
  static Tape& get_active();
  [[noreturn]] static void throw_foreign_number_error();

  Storage& storage() { return storage_; }
  ConstSpan point() const { return point_; }
  std::span<const Traced> traced_point() const { return traced_point_; }

  /// Returns the key of the first of `count` new slots, which are the outputs of the next add_operation().
  Key add_slots(Index count);
  void add_operation(std::unique_ptr<Operation> operation, Key first_output);

 private:
  friend void reserve_nodes();

  struct Step {
    std::unique_ptr<Operation> operation;
    Index begin, end;  // the output slots
    bool is_used = false;
  };

  void compute_adjoints();
  template <class VisitNode, class VisitStep>
  void sweep_backward(VisitNode visit_node, VisitStep visit_step);

  Storage storage_;
  ConstSpan point_;
  Buffer<Traced> traced_point_;
  Buffer<Node> nodes_;
  Vector partials_;
  std::vector<Step> steps_;
  Recorder end_;  // the write position after the recording
  Traced result_;
  Vector tangents_, adjoints_, adjoint_tangents_;
};

}  // namespace ridable::autodiff
