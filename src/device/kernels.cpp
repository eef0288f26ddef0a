// The portable table or, on a Cortex-M with a floating-point unit, that table with tuned entries.
#include "core/kernels/portable.h"

#if defined(__ARM_FEATURE_MVE) && (__ARM_FEATURE_MVE & 2)
#include "device/helium_kernels.h"
#define ONNXVERIFY_HELIUM
#define ONNXVERIFY_TUNED helium
#elif defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M' && defined(__ARM_FEATURE_FMA)
#include "device/fpu_kernels.h"
#define ONNXVERIFY_TUNED fpu
#endif

#ifdef ONNXVERIFY_TUNED
#include "device/row_kernels.h"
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
  table.list_bounds = thumb::list_bounds;
  table.substitute_lines = rows::substitute_lines<ONNXVERIFY_TUNED::Lanes>;
  table.substitute_affine = rows::substitute_affine<ONNXVERIFY_TUNED::Lanes>;
  table.scatter = rows::scatter<ONNXVERIFY_TUNED::Lanes>;
  table.substitute_relu = rows::substitute_relu<ONNXVERIFY_TUNED::Lanes>;
#endif
#ifdef ONNXVERIFY_HELIUM
  table.enclose = helium::enclose;
  table.relu = helium::relu;
#endif
  // A build with -flto, or without optimization, links all that the table names.
  if (!core::kGoesBackward) {
    table.combine = nullptr;
    table.substitute_lines = nullptr;
    table.substitute_affine = nullptr;
    table.substitute_relu = nullptr;
    table.couple = nullptr;
  }
  if (!core::kGoesBackward || !kScatters) {
    table.scatter = nullptr;
  }
  return table;
}

constexpr core::Kernels<float> kTable = device_table();

}  // namespace
}  // namespace onnxverify::device

namespace onnxverify::core {

const Kernels<float>& device_kernels() {
  return device::kTable;
}

}  // namespace onnxverify::core
