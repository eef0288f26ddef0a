#include "core/plan.h"

#include "core/primitives/coupling.h"

namespace onnxverify::core {

std::uint64_t relaxation_size(Plan plan, const Layer& layer) {
  const std::uint64_t size = layer.size;
  if (plan.header().layout == Layout::IntervalsOnly) {
    return 0;
  }
  switch (layer.primitive) {
    case Primitive::Linear:
    case Primitive::LinearInt8:
    case Primitive::ScaleShift:
    case Primitive::Add:
      return size;
    case Primitive::Sum:
      return plan.parameters<GroupParameters>(layer).width == 1 ? 0 : size;
    case Primitive::Max:
      return 5 * size;
    case Primitive::Activation:
      return plan.header().layout == Layout::Host ? 4 * size : 0;
    case Primitive::Product:
      return plan.parameters<ProductParameters>(layer).shape.is_elementwise()
                 ? 5 * size + 1
                 : 2 * size + plan.input(layer, 0).size + plan.input(layer, 1).size;
    case Primitive::Softmax:
      return coupled_size(layer, plan.parameters<SoftmaxParameters>(layer).width);
    case Primitive::Normalize: {
      const std::uint32_t width = plan.parameters<NormalizeParameters>(layer).width;
      return coupled_size(layer, width) +
             (plan.header().layout == Layout::Host ? 6 * (size / width) : 0);
    }
    default:
      return 0;
  }
}

}  // namespace onnxverify::core
