// Every collective call is a reduction towards rank 0, a broadcast from it, or both, on a binomial tree (Thakur,
// Rabenseifner and Gropp, "Optimization of Collective Communication Operations in MPICH", 2005). The two phases
// strictly alternate, with an empty one inserted where necessary, and each message names its call. So a rank that fails
// knows which phase the others are in, and joins it with its error, which the next broadcast gives to all.
#include <ridable/framework/base/require.hpp>
#include <ridable/framework/base/stopwatch.hpp>
#include <ridable/framework/distributed/rank_group.hpp>

#include <sched.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <thread>

namespace ridable {
namespace {

// A later kind replaces an earlier one in a reduction.
enum class PacketKind : char { data, failure, closing };
enum class Collective : char { sum, maximum, broadcast, gather, barrier };

std::string_view format_collective(Collective collective) {
  constexpr std::array names{"a sum", "a maximum", "a broadcast", "a gather", "the end of a call"};
  return names[std::to_underlying(collective)];
}

struct Packet {
  Collective collective = Collective::barrier;
  std::string payload{};  // the message, unless `kind` is data
  PacketKind kind = PacketKind::data;
};

constexpr std::size_t packet_trailer_size = 2;

std::string copy_to_bytes(ConstSpan values) {
  std::string bytes;
  bytes.reserve(values.size_bytes() + packet_trailer_size);
  bytes.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  return bytes;
}

// The spans let the loop vectorize: a store through a string could change its size.
void combine_payloads(std::span<char> payload, std::span<const char> other, auto combine) {
  for (std::size_t offset = 0; offset < payload.size(); offset += sizeof(double)) {
    double a = 0;
    double b = 0;
    std::memcpy(&a, &payload[offset], sizeof a);
    std::memcpy(&b, &other[offset], sizeof b);
    a = combine(a, b);
    std::memcpy(&payload[offset], &a, sizeof a);
  }
}

// Equal for the ranks that may run on the same cores of the same machine.
std::string identify_available_cores() {
  std::array<char, 256> host_name{};
  gethostname(host_name.data(), host_name.size() - 1);
  std::string identity = host_name.data();
#ifdef __linux__
  cpu_set_t affinity{};
  sched_getaffinity(0, sizeof affinity, &affinity);
  identity.append(reinterpret_cast<const char*>(&affinity), sizeof affinity);
#endif
  return fmt::format("[{:x}]", std::hash<std::string>()(identity));
}

}  // namespace

class RankGroup::State {
 public:
  State(std::unique_ptr<Communicator> communicator, std::function<std::string()> format_exception)
      : communicator_(std::move(communicator)), format_exception_(std::move(format_exception)) {}
  ~State() { close(std::uncaught_exceptions() > 0 ? "has exited with an exception" : "has exited"); }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  // Returns the combined payload on rank 0.
  std::string reduce(Collective collective, std::string payload) {
    require_usable(payload);
    if (!is_reduction_next_) broadcast(collective, {});
    Packet packet = run_reduction_phase({collective, std::move(payload)});
    if (rank > 0) return {};
    if (packet.kind != PacketKind::data) throw RankError(run_broadcast_phase(std::move(packet)).payload);
    return std::move(packet.payload);
  }

  std::string broadcast(Collective collective, std::string payload) {
    require_usable(payload);
    if (is_reduction_next_) reduce(collective, {});
    Packet packet = run_broadcast_phase({collective, std::move(payload)});
    if (packet.kind != PacketKind::data) throw RankError(packet.payload);
    if (packet.collective != collective) throw_on_all_ranks(format_mismatch(rank, collective, 0, packet.collective));
    return std::move(packet.payload);
  }

  void store_values(const std::string& payload, Span values) {
    if (payload.size() != values.size_bytes())
      throw_on_all_ranks(format_size_mismatch(rank, values.size_bytes(), 0, payload.size()));
    std::ranges::copy(payload, reinterpret_cast<char*>(values.data()));
  }

  void run(FunctionRef<void()> task) {
    require_usable({});
    ++nesting_depth_;
    try {
      task();
      broadcast(Collective::barrier, {});
      broadcast(Collective::barrier, {});  // the first one does not report a mismatch that only its receiver sees
    } catch (...) {
      if (!failure_) share_failure(fmt::format("rank {}: {}", rank, format_current_exception()), PacketKind::failure);
      if (--nesting_depth_ == 0 && !is_closed_) failure_.reset();
      throw;
    }
    --nesting_depth_;
  }

  void close(std::string_view reason) {
    while (!is_closed_ && communicator_->is_open())
      share_failure(fmt::format("rank {} {}", rank, reason), PacketKind::closing);
  }

 private:
  std::unique_ptr<Communicator> communicator_;

 public:
  const int rank = communicator_->rank();
  const int rank_count = communicator_->size();
  int thread_count = 1;

 private:
  static std::string format_mismatch(int rank, Collective collective, int other_rank, Collective other_collective) {
    return fmt::format("the ranks make different calls: rank {} is at {}, but rank {} at {}", rank,
                       format_collective(collective), other_rank, format_collective(other_collective));
  }

  static std::string format_size_mismatch(int rank, std::size_t size, int other_rank, std::size_t other_size) {
    return fmt::format("the ranks make different calls: rank {} has {} values, but rank {} has {}", rank,
                       size / sizeof(double), other_rank, other_size / sizeof(double));
  }

  std::string format_current_exception() const {
    try {
      throw;
    } catch (const std::exception& error) {
      return error.what();
    } catch (...) {
      return format_exception_ ? format_exception_() : "an exception that is not a std::exception";
    }
  }

  // After a failure the other ranks are leaving run(), so code that catches the error must not wait for them.
  void require_usable(const std::string& payload) const {
    require(std::this_thread::get_id() == thread_id_, "a RankGroup must be used from the thread that created it");
    require(payload.size() + packet_trailer_size < 1U << 31, "a message between ranks must be < 2 GiB, got {} bytes",
            payload.size());
    if (failure_) throw RankError(*failure_);
  }

  [[noreturn]] void throw_on_all_ranks(const std::string& message) {
    share_failure(message, PacketKind::failure);
    throw RankError(message);
  }

  // Takes part in the phases until one has broadcast a failure.
  void share_failure(const std::string& message, PacketKind kind) {
    const Packet failure{.payload = message, .kind = kind};
    while (run_broadcast_phase(is_reduction_next_ ? run_reduction_phase(failure) : failure).kind == PacketKind::data) {
    }
  }

  // The children of a rank are rank + 2^k for each 2^k below this value, so a subtree has consecutive ranks.
  int get_subtree_size() const { return rank == 0 ? rank_count : std::min(rank & -rank, rank_count - rank); }
  int get_parent() const { return rank & (rank - 1); }

  Packet run_reduction_phase(Packet packet) {
    for (int offset = 1; offset < get_subtree_size(); offset *= 2) {
      merge_packet(packet, receive_packet(rank + offset), rank + offset);
    }
    if (rank > 0) send_packet(get_parent(), packet);
    is_reduction_next_ = false;
    return packet;
  }

  void merge_packet(Packet& packet, Packet other, int other_rank) const {
    const auto fail = [&](std::string message) {
      packet = {.payload = std::move(message), .kind = PacketKind::failure};
    };
    if (other.kind > packet.kind) packet = std::move(other);
    if (packet.kind != PacketKind::data) return;
    // NOLINTBEGIN(bugprone-use-after-move): `other` is moved only if it is a failure
    if (other.collective != packet.collective) {
      fail(format_mismatch(rank, packet.collective, other_rank, other.collective));
    } else if (packet.collective == Collective::gather) {
      packet.payload += other.payload;
    } else if (other.payload.size() != packet.payload.size()) {
      fail(format_size_mismatch(rank, packet.payload.size(), other_rank, other.payload.size()));
    } else if (packet.collective == Collective::maximum) {
      combine_payloads(packet.payload, other.payload, [](double a, double b) { return std::max(a, b); });
    } else {
      combine_payloads(packet.payload, other.payload, std::plus());
    }
    // NOLINTEND(bugprone-use-after-move)
  }

  Packet run_broadcast_phase(Packet packet) {
    if (rank > 0) packet = receive_packet(get_parent());
    for (auto offset = std::bit_floor(static_cast<unsigned>(get_subtree_size() - 1)); offset > 0; offset /= 2) {
      send_packet(rank + static_cast<int>(offset), packet);
    }
    is_reduction_next_ = true;
    is_closed_ = packet.kind == PacketKind::closing;
    if (is_closed_ || (packet.kind == PacketKind::failure && nesting_depth_ > 0)) failure_ = packet.payload;
    return packet;
  }

  void send_packet(int destination_rank, Packet& packet) {
    packet.payload.append({std::to_underlying(packet.collective), std::to_underlying(packet.kind)});
    communicator_->send(destination_rank, packet.payload);
    packet.payload.resize(packet.payload.size() - packet_trailer_size);
  }

  // A long wait sleeps for 1% of its duration between polls, so that an idle rank does not occupy a core.
  Packet receive_packet(int source_rank) {
    std::optional<Communicator::Message> message;
    for (const Stopwatch stopwatch; !(message = communicator_->try_receive(source_rank));) {
      const std::chrono::duration<double> interval(std::min(stopwatch.elapsed_seconds() / 100, 1e-3));
      interval.count() < 1e-4 ? std::this_thread::yield() : std::this_thread::sleep_for(interval);
    }
    std::string& text = message->text;
    const auto collective = static_cast<Collective>(text[text.size() - 2]);
    const auto kind = static_cast<PacketKind>(text.back());
    text.resize(text.size() - packet_trailer_size);
    return {collective, std::move(text), kind};
  }

  std::function<std::string()> format_exception_;
  std::thread::id thread_id_ = std::this_thread::get_id();
  bool is_reduction_next_ = true;
  bool is_closed_ = false;
  int nesting_depth_ = 0;               // of run()
  std::optional<std::string> failure_;  // kept until the outermost run() returns
};

RankGroup::RankGroup(std::unique_ptr<Communicator> communicator, std::function<std::string()> format_exception) {
  if (!communicator) return;
  state_ = std::make_shared<State>(std::move(communicator), std::move(format_exception));
  const std::string cores = identify_available_cores();
  const std::string all_cores = broadcast_bytes(gather_bytes(cores));
  int sharing_rank_count = 0;
  for (std::size_t k = 0; (k = all_cores.find(cores, k)) != std::string::npos; ++k) ++sharing_rank_count;
  state_->thread_count = std::max(1, linalg::get_thread_count() / std::max(sharing_rank_count, 1));
}

int RankGroup::get_rank() const { return state_ ? state_->rank : 0; }
int RankGroup::get_rank_count() const { return state_ ? state_->rank_count : 1; }
int RankGroup::get_thread_count() const { return is_distributed() ? state_->thread_count : 0; }

linalg::Range RankGroup::partition(Index count) const {
  require(count >= 0, "partition: count must be >= 0, got {}", count);
  const auto get_boundary = [&](Index rank) {
    return rank * (count / get_rank_count()) + std::min(rank, count % get_rank_count());
  };
  return {get_boundary(get_rank()), get_boundary(get_rank() + 1)};
}

void RankGroup::run(FunctionRef<void()> task) const { is_distributed() ? state_->run(task) : task(); }

void RankGroup::sum_values(Span values) const {
  if (!is_distributed()) return;
  state_->store_values(state_->broadcast(Collective::sum, state_->reduce(Collective::sum, copy_to_bytes(values))),
                       values);
}

double RankGroup::sum_value(double value) const {
  sum_values({&value, 1});
  return value;
}

void RankGroup::sum_on_root(Span values) const {
  if (!is_distributed()) return;
  const std::string sums = state_->reduce(Collective::sum, copy_to_bytes(values));
  if (is_root()) state_->store_values(sums, values);
}

void RankGroup::maximize_values(Span values) const {
  if (!is_distributed()) return;
  std::string maxima = state_->reduce(Collective::maximum, copy_to_bytes(values));
  state_->store_values(state_->broadcast(Collective::maximum, std::move(maxima)), values);
}

void RankGroup::broadcast_values(Span values) const {
  if (is_distributed()) state_->store_values(broadcast_bytes(copy_to_bytes(is_root() ? values : Span())), values);
}

std::string RankGroup::broadcast_bytes(std::string bytes) const {
  if (!is_distributed()) return bytes;
  return state_->broadcast(Collective::broadcast, std::move(bytes));
}

std::string RankGroup::gather_bytes(std::string bytes) const {
  if (!is_distributed()) return bytes;
  return state_->reduce(Collective::gather, std::move(bytes));
}

void RankGroup::require_equal(std::string_view name, const std::string& value) const {
  run([&] {
    const std::string root_value = broadcast_bytes(value);
    if (value != root_value)
      throw RankError(fmt::format("{} is {:.200}, but {:.200} on rank 0", name, value, root_value));
  });
}

void RankGroup::close(std::string_view reason) const {
  if (state_) state_->close(reason);
}

RowPartition::RowPartition(RankGroup group, Index local_row_count)
    : ranks(std::move(group)), rows{0, local_row_count}, total_row_count(local_row_count) {
  if (!ranks.is_distributed()) return;
  std::vector<double> row_counts(ranks.get_rank_count(), 0);
  row_counts[ranks.get_rank()] = static_cast<double>(local_row_count);
  ranks.sum_values(row_counts);
  const auto count_rows_before = [&](int rank) {
    return static_cast<Index>(std::ranges::fold_left(std::span(row_counts).first(rank), 0.0, std::plus()));
  };
  rows = {count_rows_before(ranks.get_rank()), count_rows_before(ranks.get_rank() + 1)};
  total_row_count = count_rows_before(ranks.get_rank_count());
}

}  // namespace ridable
