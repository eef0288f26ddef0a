// The core's passes with memory of their own, for the host.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "core/backward.h"

namespace onnxverify::plan {

/// Uninitialised storage that begins on a cache line.
template <class Item = std::byte>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t count)
      : items_(static_cast<Item*>(::operator new(count * sizeof(Item), kAlignment))) {}

  [[nodiscard]] Item* data() const { return items_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Release {
    void operator()(Item* items) const { ::operator delete(items, kAlignment); }
  };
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
