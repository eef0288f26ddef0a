// The kernel bodies on vectors of one scalar.
#pragma once

#include "core/kernels/support.h"

namespace onnxverify::core::portable {

/// Blocks change no result. Where floats are a library's, they would only cost flash.
#ifdef __ARM_FP
inline constexpr int kDeviceVectors = 4;
#else
inline constexpr int kDeviceVectors = 1;
#endif

template <class T>
struct Ops {
  using Vector = T;
  static constexpr std::uint32_t kWidth = 1;
  static constexpr int kApplyVectors = kOnDevice ? kDeviceVectors : 8;
  static constexpr int kCombineVectors = kOnDevice ? kDeviceVectors : 4;
  static constexpr int kRowVectors = kOnDevice && kDeviceVectors > 1 ? 2 : 1;
  static constexpr int columns_for(int /*vectors*/) { return kOnDevice ? 1 : 4; }
  static constexpr int narrower(int /*columns*/) { return 1; }

  static T set(T x) { return x; }
  static T load(const T* from) { return *from; }
  static void store(T x, T* to) { *to = x; }
  static T load_some(const T* from, std::uint32_t /*count*/) { return *from; }
  static void store_some(T x, T* to, std::uint32_t /*count*/) { *to = x; }
  template <class Weight>
  static T load_weights(const Weight* from, std::uint32_t /*count*/) {
    return static_cast<T>(*from);
  }
  static T abs(T x) { return core::abs(x); }
  static T mul_add(T a, T b, T c) { return a * b + c; }
  static T if_positive(T test, T yes, T no) { return test > 0 ? yes : no; }
};

#include "core/kernels/products.inl"
#include "core/kernels/rows.inl"
// Last, because it holds the table.
#include "core/kernels/neurons.inl"

}  // namespace onnxverify::core::portable
