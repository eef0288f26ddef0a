// Runs layers forwards through their linear relaxations, for the gradient of a bound.
#pragma once

#include "search/lanes.h"

namespace onnxverify::search {

/// The corner of the layer's bounds at which the coefficients in its values are least.
void choose_corner(const LaneNetwork& net, std::uint32_t index);

/// Runs an Activation through the middle of its lines, leaving out the neurons in `skipped`.
void run_middle_lines(const LaneNetwork& net, std::uint32_t index,
                      const std::vector<std::uint32_t>& skipped);

/// Runs any layer through the middle of its relaxation.
void run_relaxed(LaneNetwork& net, std::uint32_t index);

}  // namespace onnxverify::search
