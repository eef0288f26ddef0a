// Settles what each layer keeps, and where: the fields of a Layer that do not come from its
// operation.
#pragma once

#include <span>
#include <vector>

#include "core/plan.h"
#include "plan/steps.h"

namespace onnxverify::plan {

/// Sets flags, `activation` and `merges`: what a backward pass needs to know of the graph's shape.
void mark_layers(const std::vector<Step>& steps, std::uint32_t chunk,
                 std::span<core::Layer> layers);

/// Sets the workspace offsets, and the header's totals. `relaxations` has each layer's need.
void lay_out(const std::vector<Step>& steps, std::span<const std::uint64_t> relaxations,
             core::Header& header, std::span<core::Layer> layers);

}  // namespace onnxverify::plan
