// The binary encoding of messages between ranks, which share their byte order and their version of the library.
#pragma once

#include <ridable/framework/distributed/rank_group.hpp>

#include <cstring>
#include <ranges>
#include <string>
#include <string_view>

namespace ridable {

/// Appends contiguous ranges with their size, and other trivially copyable values as they are.
struct ArchiveWriter {
  std::string bytes;

  void operator()(const auto&... values) { (write_value(values), ...); }

  template <class T>
  void write_value(const T& value) {
    if constexpr (std::ranges::contiguous_range<T>) {
      write_value(value.size());
      bytes.append(reinterpret_cast<const char*>(value.data()), std::span(value).size_bytes());
    } else {
      static_assert(std::is_trivially_copyable_v<T>);
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
  }
};

struct ArchiveReader {
  std::string_view bytes;

  void operator()(auto&... values) { (read_value(values), ...); }

  template <class T>
  void read_value(T& value) {
    if constexpr (std::ranges::contiguous_range<T>) {
      std::size_t size = 0;
      read_value(size);
      value.resize(size);
      read_bytes(value.data(), std::span(value).size_bytes());
    } else {
      read_bytes(&value, sizeof value);
    }
  }

  void read_bytes(void* destination, std::size_t size) {
    if (size > bytes.size()) throw RankError("the ranks make different calls: a message is shorter than expected");
    bytes.remove_prefix(bytes.copy(static_cast<char*>(destination), size));
  }
};

/// Collective. Copies from rank 0 the fields that `transfer(archive)` passes to `archive`.
void broadcast_fields(const RankGroup& ranks, const auto& transfer) {
  if (!ranks.is_distributed()) return;
  ArchiveWriter writer;
  if (ranks.is_root()) transfer(writer);
  const std::string bytes = ranks.broadcast_bytes(std::move(writer.bytes));
  if (ArchiveReader reader{bytes}; !ranks.is_root()) transfer(reader);
}

}  // namespace ridable
