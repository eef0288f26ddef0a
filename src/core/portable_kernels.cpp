// The kernel bodies on vectors of one scalar.
#include "core/kernels/support.h"

namespace onnxverify::core {
namespace portable {

template <class T>
struct Ops {
  using Vector = T;
  static constexpr std::uint32_t kWidth = 1;
  static constexpr int kApplyVectors = 8;
  static constexpr int kCombineVectors = 4;
  static constexpr int kRowVectors = 1;
  static constexpr int columns_for(int /*vectors*/) { return 4; }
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

}  // namespace portable

template <class T>
const Kernels<T>& portable_kernels() {
  static constexpr Kernels<T> kTable = portable::kernel_table<T>(1);
  return kTable;
}

template <class T>
void apply_int8(const Apply<T, std::int8_t>& job) {
  portable::apply(job);
}

template <class T>
void combine_int8(const Combine<T, std::int8_t>& job) {
  portable::combine(job);
}

#define ONNXVERIFY_INSTANTIATE(T)                         \
  template const Kernels<T>& portable_kernels();          \
  template void apply_int8(const Apply<T, std::int8_t>&); \
  template void combine_int8(const Combine<T, std::int8_t>&);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::core
