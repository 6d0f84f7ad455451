// The mean over a batch B is the sum of |B_p| / |B| times the mean over each partition B_p.
//
// The partition count determines the rounding, so it follows from a lower bound on the work and never from a clock. It
// is small enough that the partitions add little time even if they run one after another. The measured time decides
// only whether they do, so terms that take longer than the bound still run in parallel.
#include <ridable/framework/base/stopwatch.hpp>
#include <ridable/framework/checks/checked_view.hpp>
#include <ridable/framework/linalg/threads.hpp>
#include <ridable/framework/parallel_batches.hpp>

namespace ridable {
namespace {

// Work is measured in array entries read once, as in threads.hpp.
constexpr Index min_term_work = 16;
constexpr Index partition_call_work = 64;
constexpr Index concurrent_partition_work = 1 << 15;  // enough to repay another thread without a measurement
constexpr double min_concurrent_saving_seconds = 10e-6;
constexpr Index batch_timing_interval = 16;  // of calls, and of the first call's terms: measuring takes time too
constexpr Index entries_per_line_pair = 16;  // processors prefetch cache lines in pairs

// Each partition has a call and an output of a point's size. That must be a small part of its work if it may run
// serially. Otherwise it must only leave a gain.
Index compute_min_partition_work(Index point_size) {
  return std::min(32 * (partition_call_work + point_size), std::max(concurrent_partition_work, 4 * point_size));
}

}  // namespace

// The entries in which two terms' gradients differ bound a term's work. This excludes what a call adds for all its
// terms at once, such as a regularizer.
Index ParallelBatches::count_term_entries(ConstSpan x, Indices batch) {
  if (!has_gradient_) return 0;
  Vector first(x.size());
  Vector last(x.size());
  for (const auto& [indices, out] : {std::pair(batch.first(1), Span(first)), std::pair(batch.last(1), Span(last))}) {
    require_output_assigned(out, gradient_history_.function_name,
                            [&] { compute_partition_gradient(0, x, indices, out); });
  }
  return (as_vector(first).array() != as_vector(last).array()).count();
}

int ParallelBatches::choose_partition_count(ConstSpan x, Indices batch) {
  const Index size = std::ssize(batch);
  const Index min_work = compute_min_partition_work(std::ssize(x));
  const auto get_max_count = [&](Index term_entry_count) {
    return grain_size_ > 0 ? size / grain_size_ : size * (min_term_work + term_entry_count) / min_work;
  };
  const Index upper_bound = get_max_count(std::ssize(x));
  if (upper_bound < 2) return 1;
  const Index max_count = std::min<Index>(upper_bound, linalg::get_thread_count());
  if (max_count == 1 || get_max_count(0) >= max_count) return static_cast<int>(max_count);
  if (!term_entry_count_) term_entry_count_ = count_term_entries(x, batch);
  return static_cast<int>(std::clamp<Index>(get_max_count(*term_entry_count_), 1, max_count));
}

void ParallelBatches::compute_mean(History& history, ConstSpan x, Indices batch, Span out,
                                   FunctionRef<void(int, Indices, Span)> compute) {
  const auto compute_checked = [&, is_first = history.call_count++ == 0](int partition, Indices indices, Span mean) {
    const auto call = [&] { compute(partition, indices, mean); };
    is_first ? require_output_assigned(mean, history.function_name, call) : call();
  };
  const int count = choose_partition_count(x, batch);
  if (count == 1) return compute_checked(0, batch, out);

  // Functions accumulate in their outputs, so those must not share a cache line.
  const Index stride = (std::ssize(out) / entries_per_line_pair + 2) * entries_per_line_pair;
  if (std::ssize(partition_means_) < count * stride) partition_means_ = Vector(count * stride);
  const auto get_mean = [&](int partition) { return Span(partition_means_).subspan(partition * stride, out.size()); };
  const auto get_indices = [&](int index) {
    return linalg::partition(std::ssize(batch), index, count, 1).slice(batch);
  };

  const auto size = static_cast<double>(batch.size());
  const auto time_terms = [&](Indices indices) {
    const Stopwatch stopwatch;
    compute_checked(0, indices, get_mean(0));
    return stopwatch.elapsed_seconds() / static_cast<double>(indices.size());
  };
  if (!initial_seconds_per_term_) {
    const Index work = std::ssize(batch) * (min_term_work + term_entry_count_.value_or(0));
    const bool needs_sample = grain_size_ == 0 && work < 2 * concurrent_partition_work;
    initial_seconds_per_term_ =
        needs_sample ? time_terms(batch.first(1 + batch.size() / batch_timing_interval)) : infinity;
  }
  const double saving = history.seconds_per_term.value_or(*initial_seconds_per_term_) * (size - size / count);
  const bool is_concurrent = saving > min_concurrent_saving_seconds;
  const bool is_timed = history.call_count % batch_timing_interval == 0 || is_concurrent;
  const auto run_partition = [&](int partition) {
    if (partition > 0 || !is_timed) return compute_checked(partition, get_indices(partition), get_mean(partition));
    history.seconds_per_term = time_terms(get_indices(0));
  };
  if (is_concurrent) {
    linalg::run_tasks(count, run_partition);
  } else {
    const linalg::ThreadLimit thread_limit(1);  // as in a task
    for (int partition = 0; partition < count; ++partition) run_partition(partition);
  }

  linalg::parallel_for(std::ssize(out), count, [&](linalg::Range range) {
    const auto get_share = [&](int partition) {
      return static_cast<double>(get_indices(partition).size()) / size * as_vector(range.slice(get_mean(partition)));
    };
    auto sum = as_vector(range.slice(out));
    sum = get_share(0) + get_share(1);
    for (int partition = 2; partition < count; ++partition) sum += get_share(partition);
  });
}

double ParallelBatches::batch_cost(ConstSpan x, Indices batch) {
  double cost = 0;
  compute_mean(cost_history_, x, batch, {&cost, 1}, [&](int partition, Indices indices, Span mean) {
    mean[0] = compute_partition_cost(partition, x, indices);
  });
  return cost;
}

void ParallelBatches::batch_gradient(ConstSpan x, Indices batch, Span out) {
  compute_mean(gradient_history_, x, batch, out, [&](int partition, Indices indices, Span mean) {
    compute_partition_gradient(partition, x, indices, mean);
  });
}

void ParallelBatches::batch_hessian(ConstSpan x, ConstSpan v, Indices batch, Span out) {
  compute_mean(hessian_history_, x, batch, out, [&](int partition, Indices indices, Span mean) {
    compute_partition_hessian(partition, x, v, indices, mean);
  });
}

}  // namespace ridable
