#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/output_file.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <fstream>
#include <optional>
#include <random>
#include <tuple>

namespace ridable::io {
namespace {

namespace fs = std::filesystem;

void require_success(bool succeeded, const fs::path& path) {
  if (!succeeded) throw_input_error("cannot write {}: {}", path.string(), get_errno_message());
}

/// Returns N if `path` is /dev/fd/N.
std::optional<Index> parse_descriptor_path(const fs::path& path) {
  std::error_code ignored_error;
  if (!fs::equivalent(path.parent_path(), "/dev/fd", ignored_error)) return std::nullopt;
  return parse_integer(path.filename().string());
}

}  // namespace

fs::path resolve_symlinks(const fs::path& path) {
  constexpr int max_symlink_depth = 40;
  fs::path target_path = path;
  for (int depth = 0; depth < max_symlink_depth; ++depth) {
    std::error_code readlink_error;
    const fs::path link_target = fs::read_symlink(target_path, readlink_error);
    if (readlink_error || parse_descriptor_path(target_path)) return target_path;
    target_path = target_path.parent_path() / link_target;
  }
  throw_input_error("cannot write {}: too many levels of symbolic links", path.string());
}

bool is_stream(const fs::path& path) {
  std::error_code ignored_error;
  return fs::is_other(path, ignored_error) || parse_descriptor_path(resolve_symlinks(path));
}

OutputFile::OutputFile(const fs::path& path) : path_(path), target_path_(resolve_symlinks(path)) {
  if (const auto fd = parse_descriptor_path(target_path_)) {
    // Duplicating the descriptor preserves the file offset if the shell redirected it to a file.
    require_success(descriptor_.take_ownership(fcntl(static_cast<int>(*fd), F_DUPFD_CLOEXEC, 0)), path);
    require((fcntl(descriptor_.get(), F_GETFL) & O_ACCMODE) != O_RDONLY, "cannot write {}: it is read-only",
            path.string());
  } else if (is_stream(path)) {
    require_success(descriptor_.take_ownership(open(path.c_str(), O_WRONLY | O_CLOEXEC)), path);
  } else {
    open_temporary_file();
  }
}

OutputFile::~OutputFile() {
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

// Does not open a FIFO, because its reader would receive EOF.
void require_writable(const fs::path& path) {
  std::error_code ignored_error;
  if (fs::is_fifo(path, ignored_error) && !parse_descriptor_path(resolve_symlinks(path))) {
    return require_success(access(path.c_str(), W_OK) == 0, path);
  }
  const OutputFile temporary_file(path);
}

void OutputFile::open_temporary_file() {
  require(!path_.empty(), "cannot write a file: the path is empty");
  struct stat target_status{};
  const bool target_exists = stat(target_path_.c_str(), &target_status) == 0;
  require_success(target_exists ? access(target_path_.c_str(), W_OK) == 0 : errno == ENOENT, path_);
  require(!S_ISDIR(target_status.st_mode), "cannot write {}: it is a directory", path_.string());

  std::random_device random_device;
  temporary_path_ = target_path_.parent_path() / fmt::format(".ridable-{:08x}{:08x}", random_device(), random_device());
  const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
  require_success(descriptor_.take_ownership(open(temporary_path_.c_str(), flags, target_exists ? 0600 : 0666)), path_);
  if (target_exists) {
    // Failures are ignored: changing the owner needs privileges, and some file systems have no permission bits.
    std::ignore = fchown(descriptor_.get(), target_status.st_uid, target_status.st_gid);
    fchmod(descriptor_.get(), target_status.st_mode & 0777);
  }
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const Index bytes_written = ::write(descriptor_.get(), bytes.data(), bytes.size());
    require_success(bytes_written >= 0 || errno == EINTR, path_);
    if (bytes_written > 0) bytes.remove_prefix(bytes_written);
  }
}

void OutputFile::write_items(Index item_count, FunctionRef<void(linalg::Range, std::string&)> format_items) {
  constexpr Index batch_size = 1 << 14;
  const auto task_count = static_cast<int>(std::min<Index>(linalg::get_thread_count(), item_count / batch_size + 1));
  std::vector<std::string> buffers(task_count);
  for (Index first_item_index = 0; first_item_index < item_count; first_item_index += task_count * batch_size) {
    linalg::run_tasks(task_count, [&](int task_index) {
      const Index begin = std::min(first_item_index + task_index * batch_size, item_count);
      std::string text = std::move(buffers[task_index]);  // avoids false sharing in `buffers`
      text.clear();
      format_items({begin, std::min(begin + batch_size, item_count)}, text);
      buffers[task_index] = std::move(text);
    });
    for (const std::string& text : buffers) write(text);
  }
}

void OutputFile::commit() {
  if (temporary_path_.empty()) return;
  require_success(fsync(descriptor_.get()) == 0 && descriptor_.close(), path_);
  if (std::rename(temporary_path_.c_str(), target_path_.c_str()) == 0) return temporary_path_.clear();
  // A bind mount, or another user's file in a sticky directory, can be overwritten but not replaced. A failed copy
  // keeps the temporary file. O_CREAT would fail under fs.protected_regular.
  const fs::path source_path = std::exchange(temporary_path_, {});
  path_ += fmt::format(" (its new contents are in {})", source_path.string());
  std::ifstream source(source_path, std::ios::binary);
  require_success(source && descriptor_.take_ownership(open(target_path_.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC)),
                  path_);
  for (std::string block(1 << 16, '\0'); source.read(block.data(), std::ssize(block)).gcount() > 0;)
    write(std::string_view(block).substr(0, source.gcount()));
  require_success(!source.bad() && fsync(descriptor_.get()) == 0, path_);
  temporary_path_ = source_path;
}

void create_directories(const fs::path& directory) {
  std::error_code error;
  fs::create_directories(directory, error);
  require(!error, "cannot create directory '{}': {}", directory.string(), error.message());
}

}  // namespace ridable::io
