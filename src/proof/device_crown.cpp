#include "proof/device_crown.h"

#include <array>

namespace onnxverify::proof {
namespace {

/// Each tile is chosen only after the last has run, since that may have made neurons stable.
void refine_layer(Crown<float>& crown, std::uint32_t index) {
  const core::Layer& layer = crown.forward().plan().layer(index);
  std::array<core::End, core::kDeviceLanes> ends{};
  for (std::uint32_t cursor = 0; cursor < 2 * layer.size && !crown.context().must_stop();) {
    const std::uint32_t count =
        core::take_ends(crown.forward(), layer, cursor, ends.data(), core::kDeviceLanes);
    if (count != 0) {
      core::refine(crown.pass(0), index, ends.data(), count);
    }
  }
}

}  // namespace

bool propagate_as_device(Crown<float>& crown, bool bounds_outputs) {
  const bool has_bounds = crown.propagate([&](std::uint32_t index) { refine_layer(crown, index); },
                                          Statistics::FromIntervals);
  if (has_bounds && bounds_outputs) {
    refine_layer(crown, crown.forward().plan().output_index());
  }
  return has_bounds;
}

}  // namespace onnxverify::proof
