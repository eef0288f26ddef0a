#include "plan/workspace.h"

#include <sys/mman.h>

#include <new>

namespace onnxverify::plan {

/// Large blocks ask for huge pages: on a short run, faulting small ones in takes longer than the
/// work.
void* allocate_aligned(std::size_t bytes) {
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kHugePage = std::size_t{1} << 21U;
  const bool is_large = bytes >= kHugePage / 4;
  const std::size_t whole = is_large ? (bytes + kHugePage - 1) / kHugePage * kHugePage : bytes;
  void* block = nullptr;
  if (posix_memalign(&block, is_large ? kHugePage : kCacheLine, whole) != 0) {
    throw std::bad_alloc();
  }
#ifdef MADV_HUGEPAGE
  if (is_large) {
    madvise(block, whole, MADV_HUGEPAGE);
  }
#endif
  return block;
}

}  // namespace onnxverify::plan
