// Which of a model's inputs a region pins down, so that the importer may take them as constants.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "spec/ports.h"
#include "spec/query.h"
#include "spec/source.h"

namespace onnxverify::api {

/// Whether an input of this type can hold `value`.
bool fits_type(graph::ElementType type, float value);

/// The elements of each input that has one float32 value in all of `cases`. Fails on `source` if a
/// non-float input has not. One float input always stays free, as do those marked in `normalized`.
/// `places` gives the box's element for each of the model's.
std::vector<graph::FixedInput> find_fixed_inputs(spec::Ports inputs,
                                                 std::span<const spec::Case> cases,
                                                 std::span<const std::uint32_t> places,
                                                 const std::vector<bool>& normalized,
                                                 const spec::Source& source);

}  // namespace onnxverify::api
