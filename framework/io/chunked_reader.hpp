#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/distributed/rank_group.hpp>
#include <ridable/framework/io/row_reader.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include <string_view>
#include <vector>

namespace ridable::io {

/// Counts the unread rows of a RowReader and splits them into chunks, so that a parser can allocate its result once and
/// fill it in parallel, with few pages of the file resident.
class ChunkedReader {
 public:
  /// Collective: each of the `ranks` counts the rows in its part of the text.
  explicit ChunkedReader(RowReader reader, const RankGroup& ranks = {});

  Index row_count() const { return chunks_.empty() ? 0 : chunks_.back().rows.end; }

  /// Returns a reader positioned on the row with zero-based `row_index`, for error messages.
  RowReader seek_row(Index row_index) const;

  /// Calls `task(reader, row_range)` for each chunk, with `reader` positioned before the chunk's first row. If several
  /// calls throw, rethrows the exception of the first chunk in file order.
  void read_chunks(FunctionRef<void(RowReader&, linalg::Range)> task) const;

 private:
  struct Chunk {
    std::string_view text;
    Index line_offset = 0;
    linalg::Range rows{};
  };

  RowReader open_chunk(const Chunk& chunk) const;
  Index count_rows(const Chunk& chunk) const;
  void for_each_chunk(FunctionRef<void(Index)> task) const;

  RowReader reader_;
  std::vector<Chunk> chunks_;
};

}  // namespace ridable::io
