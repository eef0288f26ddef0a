// Finds equal items among millions. std::unordered_map spends most of a large file's reading time
// on cache misses; open addressing with the hashes in the table has about one for each item.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace onnxverify::spec {

/// Mixes `value` into a running hash.
inline std::uint64_t mix_hash(std::uint64_t hash, double value) {
  const std::uint64_t bits = std::bit_cast<std::uint64_t>(value);
  const std::uint64_t product = (hash ^ bits ^ (bits >> 32U)) * 0x9E3779B97F4A7C15U;
  return product ^ (product >> 32U);
}

/// Numbers items from 0 in the order in which they are first seen. The caller keeps the items.
class HashIndex {
 public:
  /// The number of the item with this hash that `is_same` accepts, or else the next new number.
  template <class IsSame>
  std::uint32_t find_or_add(std::uint64_t full_hash, IsSame is_same) {
    if (2 * std::size_t{count_} >= slots_.size()) {
      grow();
    }
    const auto hash = static_cast<std::uint32_t>(full_hash);
    Slot& slot = probe(hash, is_same);
    if (slot.number == kFree) {
      slot = {hash, count_++};
    }
    return slot.number;
  }

 private:
  static constexpr std::uint32_t kFree = UINT32_MAX;
  static constexpr std::size_t kFirstSize = 32;

  struct Slot {
    std::uint32_t hash = 0;
    std::uint32_t number = kFree;
  };

  template <class IsSame>
  Slot& probe(std::uint32_t hash, IsSame is_same) {
    for (std::size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.number == kFree || (slot.hash == hash && is_same(slot.number))) {
        return slot;
      }
    }
  }

  void grow() {
    const std::size_t size = slots_.empty() ? kFirstSize : 2 * slots_.size();
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(size))) {
      if (slot.number != kFree) {
        probe(slot.hash, [](std::uint32_t) { return false; }) = slot;
      }
    }
  }

  std::vector<Slot> slots_;
  std::uint32_t count_ = 0;
};

}  // namespace onnxverify::spec
