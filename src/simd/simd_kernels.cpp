// The core's kernel bodies on Highway's vectors, compiled for each target and chosen at run time.
#include "simd/simd_kernels.h"

#include <algorithm>
#include <span>

#include "core/kernels/portable.h"
#include "simd/sweep_plan.h"

// Registers are blocked in arrays, which vectors of no fixed size cannot be.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "simd/simd_kernels.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <hwy/highway.h>

// Once, in the first of the passes that foreach_target.h makes.
#ifndef ONNXVERIFY_HAS_PORTABLE_MULTIPLY
#define ONNXVERIFY_HAS_PORTABLE_MULTIPLY
namespace onnxverify::core::portable {
#include "simd/matrix_product.inl"
}  // namespace onnxverify::core::portable
#endif

HWY_BEFORE_NAMESPACE();
namespace onnxverify::core::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Ops {
  using Tag = hn::ScalableTag<T>;
  using Vector = hn::Vec<Tag>;
  static constexpr std::uint32_t kWidth = hn::MaxLanes(Tag());
  static constexpr bool kManyRegisters = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64;
  static constexpr int kApplyVectors = kManyRegisters ? 4 : 3;
  static constexpr int kCombineVectors = kManyRegisters ? 4 : 2;
  static constexpr int kRowVectors = kManyRegisters ? 4 : 2;
  static constexpr int columns_for(int vectors) { return kManyRegisters && vectors < 4 ? 8 : 6; }
  static constexpr int narrower(int columns) { return columns - 1; }

  static HWY_INLINE Vector set(T x) { return hn::Set(Tag(), x); }
  static HWY_INLINE Vector load(const T* from) { return hn::LoadU(Tag(), from); }
  static HWY_INLINE void store(Vector x, T* to) { hn::StoreU(x, Tag(), to); }

  template <class D>
  static HWY_INLINE hn::Vec<D> load_first(D tag, const hn::TFromD<D>* from, std::uint32_t count) {
#if HWY_MEM_OPS_MIGHT_FAULT
    if (count == kWidth) {
      return hn::LoadU(tag, from);
    }
    hn::TFromD<D> some[kWidth] = {};
    __builtin_memcpy(some, from, count * sizeof *from);
    return hn::LoadU(tag, some);
#else
    return count == kWidth ? hn::LoadU(tag, from)
                           : hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
#endif
  }
  static HWY_INLINE Vector load_some(const T* from, std::uint32_t count) {
    return load_first(Tag(), from, count);
  }
  static HWY_INLINE void store_some(Vector x, T* to, std::uint32_t count) {
    if (count == kWidth) {
      store(x, to);
      return;
    }
#if HWY_MEM_OPS_MIGHT_FAULT
    T some[kWidth];
    store(x, some);
    __builtin_memcpy(to, some, count * sizeof *to);
#else
    hn::BlendedStore(x, hn::FirstN(Tag(), count), Tag(), to);
#endif
  }
  static HWY_INLINE Vector load_weights(const float* from, std::uint32_t count) {
    if constexpr (sizeof(T) == sizeof(float)) {
      return load_some(from, count);
    } else {
      return hn::PromoteTo(Tag(), load_first(hn::Rebind<float, Tag>(), from, count));
    }
  }
  static HWY_INLINE Vector abs(Vector x) {
    return hn::Abs(x);
  }
  static HWY_INLINE Vector mul_add(Vector a, Vector b, Vector c) {
    return hn::MulAdd(a, b, c);
  }
  static HWY_INLINE Vector if_positive(Vector test, Vector yes, Vector no) {
    return hn::IfThenElse(test > hn::Zero(Tag()), yes, no);
  }
};

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
template <class T>
const Kernels<T>* table() {
  return &portable_kernels<T>();
}
using portable::multiply;
#else
#include "simd/matrix_product.inl"

#include "core/kernels/products.inl"
#include "core/kernels/rows.inl"
// Last, because it holds the table.
#include "core/kernels/neurons.inl"

#include "simd/sweep.inl"

std::uint32_t list_terms(std::uint32_t members, CombineTerm first, CombineTerm* terms) {
  return static_cast<std::uint32_t>(list_members(members, kWordBits, first, 1, terms) - terms);
}

template <class T>
const Kernels<T>* table() {
  static constexpr Kernels<T> kTable = [] {
    Kernels<T> kernels = kernel_table<T>(Ops<T>::kWidth);
    kernels.list_terms = list_terms;
    kernels.sweep = sweep<T>;
    return kernels;
  }();
  return &kTable;
}
#endif

}  // namespace onnxverify::core::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace onnxverify::simd {

// The compiler asks the processor, because Highway's own dispatch lives in a library that spends
// 3 ms calibrating a timer whenever it is loaded.
template <class T>
std::vector<const core::Kernels<T>*> supported_kernels() {
  std::vector<const core::Kernels<T>*> tables;
#if HWY_TARGETS & HWY_AVX3 && !defined(ONNXVERIFY_NO_AVX512)
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    tables.push_back(core::N_AVX3::table<T>());
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi2")) {
    tables.push_back(core::N_AVX2::table<T>());
  }
#endif
  tables.push_back(core::HWY_NAMESPACE::table<T>());
  return tables;
}

template std::vector<const core::Kernels<float>*> supported_kernels();
template std::vector<const core::Kernels<double>*> supported_kernels();

Multiply multiply_like(const core::Kernels<double>& table) {
#if HWY_TARGETS & HWY_AVX3
  if (table.lane_multiple == core::N_AVX3::Ops<double>::kWidth) {
    return core::N_AVX3::multiply;
  }
#endif
#if HWY_TARGETS & HWY_AVX2
  if (table.lane_multiple == core::N_AVX2::Ops<double>::kWidth) {
    return core::N_AVX2::multiply;
  }
#endif
  if (table.lane_multiple > 1) {
    return core::HWY_NAMESPACE::multiply;
  }
  return core::portable::multiply;
}

}  // namespace onnxverify::simd
#endif
