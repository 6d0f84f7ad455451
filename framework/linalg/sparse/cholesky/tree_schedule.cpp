#include <ridable/framework/linalg/sparse/cholesky/ordered_graph.hpp>
#include <ridable/framework/linalg/sparse/cholesky/tree_schedule.hpp>
#include <ridable/framework/linalg/task_queue.hpp>

#include <algorithm>
#include <ranges>

namespace ridable::linalg {
namespace {

// Calls visit(entry, ghost_entry) for the entries of `x` in `rows`.
void for_each_ghost_entry(Span x, Index column_count, std::span<const SparseIndex> rows, Index first_ghost_row,
                          const auto& visit) {
  if (x.empty()) return;
  for (Index k = 0; k < column_count; ++k) {
    for (Index ghost_row = first_ghost_row; const Index row : rows)
      visit(x[row * column_count + k], x[ghost_row++ * column_count + k]);
  }
}

}  // namespace

TreeSchedule::TreeSchedule(std::span<const Panel> panels, std::span<const SparseIndex> parents,
                           std::span<const SparseIndex> column_to_panel, int thread_count,
                           std::span<SparseIndex> workspace)
    : thread_count_(thread_count) {
  const Buffer<SparseIndex> buckets = assign_tasks(panels, parents);
  panels_ = Buckets<Panel>(std::ssize(tasks_), [&](const auto& add) {
    for (Index p = 0; p < std::ssize(panels); ++p) add(buckets[p], panels[p]);
  });
  const Index size = std::ssize(column_to_panel);
  run_task_queue(std::ssize(tasks_), thread_count, [&](Index task_index, int thread_index) {
    Task& task = tasks_[task_index];
    const auto is_private = [&](SparseIndex row) { return buckets[column_to_panel[row]] == task.bucket; };
    assign_ghost_rows(task, is_private, workspace.subspan(thread_index * size, size));
  });
}

Buffer<SparseIndex> TreeSchedule::assign_tasks(std::span<const Panel> panels, std::span<const SparseIndex> parents) {
  constexpr Index min_task_work = 1 << 14;
  Buffer<SparseIndex> buckets(panels.size() + 1, -1);
  Buffer<Index> subtree_work(panels.size() + 1, 0);
  for (Buffer<SparseIndex> remaining = make_identity_permutation(std::ssize(panels)); !remaining.empty();) {
    Index leaf_count = 0;
    for (const SparseIndex p : remaining) {
      leaf_count += Index{subtree_work[p] == 0};
      subtree_work[parents[p]] += subtree_work[p] += estimate_work(panels[p]);
    }
    // Several tasks for each thread balance the load. A path has no parallelism.
    const Index min_task_count = std::min<Index>(4 * thread_count_, 2 * leaf_count - 1);
    const Index max_task_work = std::max(std::exchange(subtree_work.back(), 0) / min_task_count, min_task_work);
    const Index first_task = std::ssize(tasks_);
    for (const SparseIndex p : std::views::reverse(remaining)) {
      const Index work = std::exchange(subtree_work[p], 0);
      buckets[p] = buckets[parents[p]];
      if (buckets[p] >= 0 || (work > max_task_work && work > estimate_work(panels[p]))) continue;
      if (std::ssize(tasks_) == first_task || tasks_.back().work + work > max_task_work)
        tasks_.push_back({.bucket = std::ssize(tasks_)});
      tasks_.back().work += work;
      buckets[p] = static_cast<SparseIndex>(tasks_.back().bucket);
    }
    std::erase_if(remaining, [&](SparseIndex p) { return buckets[p] >= 0; });
    stages_.push_back({first_task, std::ssize(tasks_)});
    std::ranges::sort(stages_.back().slice(std::span(tasks_)), std::greater(), &Task::work);
  }
  return buckets;
}

void TreeSchedule::assign_ghost_rows(Task& task, FunctionRef<bool(SparseIndex)> is_private,
                                     std::span<SparseIndex> ghost_indices) {
  std::vector<std::pair<Panel*, std::span<const SparseIndex>>> shared_parts;
  Index index_count = 0;
  for (Panel& panel : panels_[task.bucket]) {
    const std::span<const SparseIndex> rows(panel.row_indices, panel.height);
    if (is_private(rows.back())) continue;
    shared_parts.emplace_back(&panel, std::span(std::ranges::partition_point(rows, is_private), rows.end()));
    for (const SparseIndex row : shared_parts.back().second) ghost_indices[row] = -1;
    index_count += panel.height;
  }
  for (const auto& [panel, rows] : shared_parts) {
    for (const SparseIndex row : rows) {
      if (ghost_indices[row] >= 0) continue;
      ghost_indices[row] = static_cast<SparseIndex>(task.shared_rows.size());
      task.shared_rows.push_back(row);
    }
  }
  // The position of the ghost rows has no effect on results.
  task.first_ghost_row =
      std::ssize(ghost_indices) + std::atomic_ref(ghost_row_count_).fetch_add(std::ssize(task.shared_rows));
  task.row_indices.resize(index_count);
  for (SparseIndex* out = task.row_indices.data(); const auto& [panel, rows] : shared_parts) {
    const SparseIndex* const original_rows = std::exchange(panel->row_indices, out);
    out = std::copy(original_rows, rows.data(), out);
    for (const SparseIndex row : rows) *out++ = static_cast<SparseIndex>(task.first_ghost_row + ghost_indices[row]);
  }
}

void TreeSchedule::traverse(const Traversal& traversal, Kernel kernel) const {
  const auto for_each_entry = [&](Span x, const Task& task, const auto& visit) {
    for_each_ghost_entry(x, traversal.column_count, task.shared_rows, task.first_ghost_row, visit);
  };
  for (std::size_t k = 0; k < stages_.size(); ++k) {
    const auto tasks = stages_[traversal.starts_at_leaves ? k : stages_.size() - 1 - k].slice(std::span(tasks_));
    run_task_queue(std::ssize(tasks), thread_count_, [&](Index task_index, int /*thread_index*/) {
      const Task& task = tasks[task_index];
      for_each_entry(traversal.gathered, task, [](double entry, double& ghost_entry) { ghost_entry = entry; });
      for_each_entry(traversal.scattered, task, [](double /*entry*/, double& ghost_entry) { ghost_entry = 0; });
      kernel(panels_[task.bucket]);
    });
    for (const Task& task : tasks)
      for_each_entry(traversal.scattered, task, [](double& entry, double ghost_entry) { entry += ghost_entry; });
  }
}

}  // namespace ridable::linalg
