#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/cgroup.hpp>
#include <ridable/framework/linalg/memory.hpp>

#include <sys/mman.h>

#include <cstdlib>
#include <new>

namespace ridable {
namespace {

constexpr std::size_t cache_line_bytes = 64;
constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

}  // namespace

void require_memory(double byte_count, std::string_view description) {
  if (byte_count < huge_page_bytes) return;
  const double memory_limit = get_memory_limit();
  require(byte_count <= memory_limit, "{} requires {:.3g} GB of memory, but the memory limit is {:.3g} GB", description,
          byte_count / 1e9, memory_limit / 1e9);
}

void* allocate_aligned(std::size_t byte_count) {
  require_memory(static_cast<double>(byte_count), "array allocation");
  const bool use_huge_pages = byte_count >= huge_page_bytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, use_huge_pages ? huge_page_bytes : cache_line_bytes, byte_count) != 0)
    throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  // The page faults of base-size pages cost more than several matrix-vector products with the data.
  if (use_huge_pages) madvise(memory, byte_count, MADV_HUGEPAGE);
#endif
  return memory;
}

void free_aligned(void* memory) noexcept { std::free(memory); }

}  // namespace ridable
