#pragma once

#include <ridable/framework/base/function_ref.hpp>
#include <ridable/framework/io/file_descriptor.hpp>
#include <ridable/framework/linalg/threads.hpp>

#include <filesystem>
#include <string>
#include <string_view>

namespace ridable::io {

/// Follows symbolic links to the final target, which need not exist. Stops at /dev/fd/N.
std::filesystem::path resolve_symlinks(const std::filesystem::path& path);

/// Whether `path` is a device, a pipe or an open descriptor such as /dev/stdout.
bool is_stream(const std::filesystem::path& path);

/// Writes to a temporary file that commit() renames, or else copies, to the target; the destructor deletes it. Follows
/// symbolic links and preserves permissions. A stream (see is_stream()) is written directly.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();

  void write(std::string_view bytes);
  /// Writes `item_count` items in order. `format_items(range, text)` appends a range of items to `text` and is called
  /// from several threads.
  void write_items(Index item_count, FunctionRef<void(linalg::Range, std::string&)> format_items);
  void commit();

 private:
  void open_temporary_file();

  std::filesystem::path path_;
  std::filesystem::path target_path_;
  std::filesystem::path temporary_path_;
  FileDescriptor descriptor_;
};

/// Creates `directory` and any missing parents. Throws InputError on failure.
void create_directories(const std::filesystem::path& directory);

}  // namespace ridable::io
