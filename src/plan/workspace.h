// The core's passes with memory of their own, for the host.
#pragma once

#include <cstddef>
#include <memory>

#include "core/backward.h"

namespace onnxverify::plan {

struct Block {
  void* start = nullptr;
  std::size_t bytes = 0;
};

/// At least this many uninitialised bytes, which begin on a cache line. A few large blocks are kept
/// for the next run, since faulting their pages in again can take longer than a short run's work.
Block take_block(std::size_t bytes);
void give_block_back(Block block) noexcept;

template <class Item = std::byte>
class Buffer {
 public:
  Buffer() : items_(nullptr, Release{0}) {}
  explicit Buffer(std::size_t count) : Buffer(take_block(count * sizeof(Item))) {}

  [[nodiscard]] Item* data() const { return items_.get(); }

 private:
  struct Release {
    std::size_t bytes;
    void operator()(Item* items) const { give_block_back({items, bytes}); }
  };

  explicit Buffer(Block block) : items_(static_cast<Item*>(block.start), Release{block.bytes}) {}

  std::unique_ptr<Item, Release> items_;
};

template <class T>
class OwnedForward : private Buffer<>, public core::Forward<T> {
 public:
  OwnedForward(core::Plan plan, const core::Kernels<T>& kernels, core::Semantics semantics)
      : Buffer<>(core::Forward<T>::bytes(plan)),
        core::Forward<T>(plan, kernels, semantics, data()) {}

  /// Fills the memory with zeros, for uses that read layers which have not been stepped.
  void clear() { __builtin_memset(data(), 0, core::Forward<T>::bytes(this->plan())); }
};

template <class T>
class OwnedBackward : private Buffer<>, public core::Backward<T> {
 public:
  OwnedBackward(const core::Forward<T>& forward, std::uint32_t max_lanes)
      : Buffer<>(core::Backward<T>::bytes(forward.plan(), max_lanes)),
        core::Backward<T>(forward, max_lanes, data()) {}
};

}  // namespace onnxverify::plan
