#pragma once

#include <ridable/framework/io/file_descriptor.hpp>
#include <ridable/framework/io/input.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace ridable::io {

/// A file or pipe that is read once, either incrementally with read() or entirely with read_text(). A gzip file is
/// decompressed.
class InputFile {
 public:
  /// Throws InputError if the file is unreadable, empty or in an unsupported format.
  explicit InputFile(Input input);
  ~InputFile();

  const std::string& name() const { return name_; }
  /// The size in bytes, or nullopt for a pipe.
  std::optional<Index> size() const { return size_; }
  /// Up to the first 4096 bytes, for format detection.
  std::string_view prefix() const { return prefix_; }

  /// Reads into `bytes` and returns the number of bytes read, which is smaller only at the end of the file.
  Index read(std::span<char> bytes);

  /// Like read(), from `offset`, without changing the position. Requires size(). Thread-safe.
  Index read_at(Index offset, std::span<char> bytes) const;

  /// Whether read_text() contains one of the `characters`. Keeps few pages of the file resident.
  bool contains_any(std::string_view characters);

  /// Returns the contents without any byte-order mark, valid for this object's lifetime. Throws on binary data.
  std::string_view read_text();
  /// Calls madvise(MADV_DONTNEED) on the pages of `substring`, a part of read_text(). The view stays valid. No effect
  /// unless the file is memory-mapped.
  void release_pages(std::string_view substring) const;

 private:
  void open_descriptor();
  Index read_from_descriptor(std::span<char> bytes, std::optional<Index> offset = {}) const;
  std::string_view load_contents();
  void set_contents(std::string_view contents);

  Input input_;  // owns the bytes of a shared pipe
  std::string name_ = input_.name();
  FileDescriptor descriptor_;
  std::optional<Index> size_;
  std::string prefix_;
  std::string_view unread_bytes_;  // read() returns these before any from the descriptor
  std::span<char> mapped_region_;
  std::string buffer_;
  std::string_view contents_;
};

}  // namespace ridable::io
