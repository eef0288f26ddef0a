// Shapes and names of tensors, as properties refer to them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "graph/graph.h"

namespace onnxverify::spec {

using Ports = std::span<const graph::Port>;

std::uint32_t total_size(Ports ports);
/// "[1, 3, 32, 32]".
std::string shape_text(const graph::Shape& shape);
/// Whether two shapes of one size would order their elements differently, as CHW and HWC do.
bool layouts_differ(const graph::Shape& a, const graph::Shape& b);
/// The row-major place of an element, or nothing if `indices` are not one for each axis, in range.
std::optional<std::uint32_t> flat_index(std::span<const std::int64_t> shape,
                                        std::span<const std::uint32_t> indices);
/// "x[3]", for an element of the joined tensors.
std::string element_name(Ports ports, std::uint32_t element);

}  // namespace onnxverify::spec
