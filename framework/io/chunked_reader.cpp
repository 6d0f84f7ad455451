#include <ridable/framework/io/chunked_reader.hpp>
#include <ridable/framework/linalg/workers.hpp>

#include <atomic>
#include <cstdint>
#include <exception>

namespace ridable::io {
namespace {

constexpr std::size_t chunk_size = 1 << 20;

struct LineCounts {
  Index line_count = 0;
  Index non_numeric_line_count = 0;  ///< lines that start with neither a digit nor '-'; may be blank or comments
  Index quote_count = 0;
};

// NOLINTBEGIN(*-implicit-bool-conversion)
/// Branch-free, with 8-bit counters, so that the compiler can vectorize the inner loop.
LineCounts count_lines(std::string_view text, char newline) {
  const auto is_non_numeric_start = [](char c) -> std::uint8_t {
    return (static_cast<std::uint8_t>(c - '0') > 9) & (c != '-');
  };
  LineCounts counts{
      .line_count = 1, .non_numeric_line_count = is_non_numeric_start(text[0]), .quote_count = text[0] == '"'};
  constexpr std::size_t batch_size = 240;
  for (std::size_t batch_begin = 1; batch_begin < text.size(); batch_begin += batch_size) {
    std::uint8_t line_count = 0;
    std::uint8_t non_numeric_line_count = 0;
    std::uint8_t quote_count = 0;
    const std::size_t batch_end = std::min(batch_begin + batch_size, text.size());
    for (std::size_t k = batch_begin; k < batch_end; ++k) {
      const std::uint8_t is_line_start = text[k - 1] == newline;
      line_count += is_line_start;
      non_numeric_line_count += is_line_start & is_non_numeric_start(text[k]);
      quote_count += text[k] == '"';
    }
    counts.line_count += line_count;
    counts.non_numeric_line_count += non_numeric_line_count;
    counts.quote_count += quote_count;
  }
  return counts;
}
// NOLINTEND(*-implicit-bool-conversion)

}  // namespace

ChunkedReader::ChunkedReader(RowReader reader, const RankGroup& ranks) : reader_(std::move(reader)) {
  const std::string_view unread_text(reader_.position_, reader_.end_);
  for (std::string_view remaining_text = unread_text; !remaining_text.empty();) {
    const std::size_t byte_count =
        std::min(remaining_text.find(reader_.newline_, chunk_size), remaining_text.size() - 1) + 1;
    chunks_.push_back({.text = remaining_text.substr(0, byte_count)});
    remaining_text.remove_prefix(byte_count);
    if (!remaining_text.empty()) reader_.file_->release_pages(chunks_.back().text);
  }

  // Of each chunk: the lines and the rows. The last entry counts the chunks with a quote.
  Vector counts(2 * chunks_.size() + 1, 0);
  std::atomic<bool> has_quote = false;
  const linalg::Range local_chunks = ranks.partition(std::ssize(chunks_));
  for_each_chunk([&](Index k) {
    if (k < local_chunks.begin || k >= local_chunks.end || has_quote) return;
    const LineCounts line_counts = count_lines(chunks_[k].text, reader_.newline_);
    if (line_counts.quote_count > 0) has_quote = true;
    const bool has_row_per_line = line_counts.non_numeric_line_count == 0 || line_counts.quote_count > 0;
    counts[2 * k] = static_cast<double>(line_counts.line_count);
    counts[2 * k + 1] = static_cast<double>(has_row_per_line ? line_counts.line_count : count_rows(chunks_[k]));
  });
  counts.back() = has_quote ? 1 : 0;
  ranks.sum_values(counts);
  Index line_offset = reader_.consumed_line_count_;
  if (counts.back() > 0) {
    // A quoted cell may contain a newline, so the text cannot be split at line boundaries.
    chunks_ = {{.text = unread_text, .line_offset = line_offset}};
    for_each_chunk([&](Index k) { chunks_[k].rows.end = count_rows(chunks_[k]); });
    return;
  }
  Index row_offset = 0;
  for (std::size_t k = 0; k < chunks_.size(); ++k) {
    chunks_[k].line_offset = std::exchange(line_offset, line_offset + static_cast<Index>(counts[2 * k]));
    chunks_[k].rows.begin = row_offset;
    chunks_[k].rows.end = row_offset += static_cast<Index>(counts[2 * k + 1]);
  }
}

RowReader ChunkedReader::open_chunk(const Chunk& chunk) const {
  RowReader reader = reader_;
  reader.position_ = chunk.text.data();
  reader.end_ = chunk.text.data() + chunk.text.size();
  reader.consumed_line_count_ = chunk.line_offset;
  return reader;
}

Index ChunkedReader::count_rows(const Chunk& chunk) const {
  Index row_count = 0;
  for (RowReader reader = open_chunk(chunk); reader.skip_row();) ++row_count;
  return row_count;
}

RowReader ChunkedReader::seek_row(Index row_index) const {
  const Chunk& chunk = *std::ranges::find_if(chunks_, [&](auto& candidate) { return row_index < candidate.rows.end; });
  RowReader reader = open_chunk(chunk);
  for (Index k = chunk.rows.begin; k <= row_index; ++k) reader.read_row();
  return reader;
}

void ChunkedReader::read_chunks(FunctionRef<void(RowReader&, linalg::Range)> task) const {
  for_each_chunk([&](Index k) {
    RowReader reader = open_chunk(chunks_[k]);
    task(reader, chunks_[k].rows);
  });
}

void ChunkedReader::for_each_chunk(FunctionRef<void(Index)> task) const {
  const Index chunk_count = std::ssize(chunks_);
  std::vector<std::exception_ptr> errors(chunk_count);
  std::atomic<Index> next_chunk_index = 0;
  // Chunks start in index order, so every chunk before the one that throws runs to completion.
  const auto worker_count = static_cast<int>(std::clamp<Index>(chunk_count, 1, linalg::get_thread_count()));
  linalg::run_workers(worker_count, [&](int) {
    for (Index k = next_chunk_index++; k < chunk_count; k = next_chunk_index++) {
      try {
        task(k);
      } catch (...) {
        errors[k] = std::current_exception();
        next_chunk_index = chunk_count;
      }
      reader_.file_->release_pages(chunks_[k].text);
    }
  });
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace ridable::io
