#include "core/kernels/portable.h"

namespace onnxverify::core {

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
