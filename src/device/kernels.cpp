#include "device/kernels.h"

#include "core/kernels/portable.h"

#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
#include "device/helium_kernels.h"
#define ONNXVERIFY_TUNED helium
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && defined(__ARM_FEATURE_FMA)
#include "device/fpu_kernels.h"
#define ONNXVERIFY_TUNED fpu
#endif

#ifdef ONNXVERIFY_TUNED
#include "device/thumb_kernels.h"
#endif

namespace onnxverify::device {
namespace {

constexpr bool kScatters = is_linked(core::Feature::Scatter) ||
                           is_linked(core::Primitive::Concat) || is_linked(core::Primitive::Sum) ||
                           is_linked(core::Primitive::Max);

constexpr core::Kernels<float> device_table() {
  core::Kernels<float> table = core::portable::kernel_table<float>(1);
#ifdef ONNXVERIFY_TUNED
  table.apply = ONNXVERIFY_TUNED::apply;
  table.combine = ONNXVERIFY_TUNED::combine;
  table.relu = thumb::relu;
  table.survey = thumb::survey;
#endif
  if (!core::kGoesBackward) {
    table.combine = nullptr;
    table.substitute_lines = nullptr;
    table.substitute_affine = nullptr;
    table.couple = nullptr;
  }
  if (!core::kGoesBackward || !kScatters) {
    table.scatter = nullptr;
  }
  return table;
}

}  // namespace

const core::Kernels<float>& kernels() {
  static constexpr core::Kernels<float> kTable = device_table();
  return kTable;
}

}  // namespace onnxverify::device
