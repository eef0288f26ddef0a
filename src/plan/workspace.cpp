#include "plan/workspace.h"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

namespace onnxverify::plan {
namespace {

constexpr std::align_val_t kCacheLine{64};

bool is_worth_keeping(std::size_t bytes) {
  return bytes >= std::size_t{1} << 16U && bytes <= std::size_t{1} << 24U;
}

struct Spare {
  struct Free {
    void operator()(void* block) const { ::operator delete(block, kCacheLine); }
  };
  std::unique_ptr<void, Free> block;
  std::size_t bytes = 0;
};

/// The newest first.
std::array<Spare, 6>& spares() {
  thread_local std::array<Spare, 6> kept;
  return kept;
}

}  // namespace

void* take_block(std::size_t bytes) {
  auto* const spare = std::ranges::find(spares(), bytes, &Spare::bytes);
  if (!is_worth_keeping(bytes) || spare == spares().end()) {
    return ::operator new(bytes, kCacheLine);
  }
  std::rotate(spare, spare + 1, spares().end());
  return std::exchange(spares().back(), {}).block.release();
}

void give_block_back(void* block, std::size_t bytes) noexcept {
  Spare spare = {std::unique_ptr<void, Spare::Free>(block), bytes};
  if (is_worth_keeping(bytes)) {
    std::shift_right(spares().begin(), spares().end(), 1);
    spares().front() = std::move(spare);
  }
}

}  // namespace onnxverify::plan
