// Parallel traversal of a Cholesky factor, for triangular solves and products. A panel accesses only its own rows and
// those of its ancestors in the elimination tree, so disjoint subtrees are independent. Each stage takes the small
// subtrees of the tree that the earlier stages leave (Geist and Ng, "Task Scheduling for Parallel Sparse Cholesky
// Factorization", 1989). A task has private copies, called ghost rows, of the rows that it shares with later stages.
#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/linalg/sparse/buckets.hpp>
#include <ridable/framework/linalg/sparse/cholesky/panel.hpp>
#include <ridable/framework/linalg/threads.hpp>

namespace ridable::linalg {

/// One pass over the panels. Its vectors are row-major matrices, followed by room for the ghost rows.
struct Traversal {
  bool starts_at_leaves = true;
  Span gathered{};   ///< a panel reads its ancestors' rows of this
  Span scattered{};  ///< a panel adds to its ancestors' rows of this
  Index column_count = 1;
};

class TreeSchedule {
 public:
  /// Processes panels that are in ascending order.
  using Kernel = FunctionRef<void(std::span<const Panel>)>;

  /// Returns the time of a traversal, in the units of choose_partition_count().
  static Index estimate_work(const Panel& panel) { return panel.size() + 2 * Index{panel.height} + 24; }

  /// `parents` has panels.size() for a root. `workspace` has one entry per column for each thread.
  TreeSchedule(std::span<const Panel> panels, std::span<const SparseIndex> parents,
               std::span<const SparseIndex> column_to_panel, int thread_count, std::span<SparseIndex> workspace);

  int thread_count() const { return thread_count_; }
  Index ghost_row_count() const { return ghost_row_count_; }

  /// The result depends only on thread_count().
  void traverse(const Traversal& traversal, Kernel kernel) const;

 private:
  struct Task {
    Index work = 0;
    Index bucket = 0;  // of panels_
    Index first_ghost_row = 0;
    std::vector<SparseIndex> shared_rows{};  // the row that each ghost row stands for
    Buffer<SparseIndex> row_indices{};       // of the panels that have ghost rows
  };

  /// Returns each panel's bucket.
  Buffer<SparseIndex> assign_tasks(std::span<const Panel> panels, std::span<const SparseIndex> parents);
  void assign_ghost_rows(Task& task, FunctionRef<bool(SparseIndex)> is_private, std::span<SparseIndex> ghost_indices);

  int thread_count_;
  std::vector<Task> tasks_;
  std::vector<Range> stages_;  // of tasks_, from the leaves to the roots
  Buckets<Panel> panels_;      // by task, with ghost rows in their row indices
  Index ghost_row_count_ = 0;
};

}  // namespace ridable::linalg
