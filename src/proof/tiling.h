// Shares the ends of one layer out among the tiles of a backward pass.
#pragma once

#include <cstdint>
#include <vector>

#include "core/refine.h"

namespace onnxverify::proof {

/// Lanes come in multiples of this, the floats in the widest vector.
inline constexpr std::uint32_t kVectorLanes = 16;

/// Puts `ends`, which are in rising order of neuron, in the order that costs least, and returns how
/// many a pass should take at a time. The tiles are equal, and `sharers` can share them evenly.
std::uint32_t arrange_ends(core::Plan plan, const core::Layer& layer, std::vector<core::End>& ends,
                           std::uint32_t max_lanes, unsigned sharers);

}  // namespace onnxverify::proof
