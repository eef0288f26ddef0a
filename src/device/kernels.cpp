#include "device/kernels.h"

#include "core/kernels/portable.h"

#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
#include "device/helium_kernels.h"
#define ONNXVERIFY_TUNED helium
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && defined(__ARM_FEATURE_FMA)
#include "device/fpu_kernels.h"
#define ONNXVERIFY_TUNED fpu
#endif

namespace onnxverify::device {
namespace {

constexpr core::Kernels<float> device_table() {
  core::Kernels<float> table = core::portable::kernel_table<float>(1);
#ifdef ONNXVERIFY_TUNED
  table.apply = ONNXVERIFY_TUNED::apply;
  table.combine = ONNXVERIFY_TUNED::combine;
#endif
  if (!core::kGoesBackward) {
    table.combine = nullptr;
    table.substitute_lines = nullptr;
    table.substitute_affine = nullptr;
    table.scatter = nullptr;
    table.couple = nullptr;
  }
  return table;
}

}  // namespace

const core::Kernels<float>& kernels() {
  static constexpr core::Kernels<float> kTable = device_table();
  return kTable;
}

}  // namespace onnxverify::device
