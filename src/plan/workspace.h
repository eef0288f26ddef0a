// The core's passes with memory of their own, for the host.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "core/backward.h"

namespace onnxverify::plan {

/// Uninitialised bytes that begin on a cache line. Free them with std::free.
void* allocate_aligned(std::size_t bytes);

template <class Item = std::byte>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t count)
      : items_(static_cast<Item*>(allocate_aligned(count * sizeof(Item)))) {}

  [[nodiscard]] Item* data() const { return items_.get(); }

 private:
  struct Release {
    void operator()(Item* items) const { std::free(items); }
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
