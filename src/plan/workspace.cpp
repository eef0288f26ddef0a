#include "plan/workspace.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <new>
#include <utility>

namespace onnxverify::plan {
namespace {

constexpr std::align_val_t kCacheLine{64};

/// A spare that is larger than was asked for would hide an overrun from AddressSanitizer.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kKeepsSpares = false;
#else
constexpr bool kKeepsSpares = true;
#endif

bool is_worth_keeping(std::size_t bytes) {
  return kKeepsSpares && bytes >= std::size_t{1} << 16U && bytes <= std::size_t{1} << 24U;
}

// Shared, because a pass is made by one thread and often freed by another. Nobody waits for the
// lock, which a forked process might find held. The blocks stay until the process ends.
std::mutex spares_mutex;
std::array<Block, 8> spares;

}  // namespace

Block take_block(std::size_t bytes) {
  if (const std::unique_lock lock(spares_mutex, std::try_to_lock);
      lock && is_worth_keeping(bytes)) {
    // Of those that fit, the smallest: the others' sizes wrap round to huge numbers.
    Block& best =
        *std::ranges::min_element(spares, {}, [&](Block spare) { return spare.bytes - bytes; });
    if (best.bytes >= bytes) {
      return std::exchange(best, {});
    }
  }
  return {::operator new(bytes, kCacheLine), bytes};
}

void give_block_back(Block block) noexcept {
  if (const std::unique_lock lock(spares_mutex, std::try_to_lock);
      lock && is_worth_keeping(block.bytes)) {
    Block& least = *std::ranges::min_element(spares, {}, &Block::bytes);
    if (least.bytes < block.bytes) {
      std::swap(least, block);
    }
  }
  ::operator delete(block.start, kCacheLine);
}

}  // namespace onnxverify::plan
