#include "spec/ports.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnxverify::spec {

std::uint32_t total_size(Ports ports) {
  return ports.empty() ? 0 : ports.back().offset + ports.back().size;
}

std::string shape_text(const graph::Shape& shape) {
  std::string text;
  for (const std::int64_t extent : shape) {
    text += fmt::format("{}{}", text.empty() ? "" : ", ", extent);
  }
  return fmt::format("[{}]", text);
}

bool layouts_differ(const graph::Shape& a, const graph::Shape& b) {
  graph::Shape first = a;
  graph::Shape second = b;
  std::erase(first, 1);
  std::erase(second, 1);
  return first.size() > 1 && second.size() > 1 && first != second;
}

std::optional<std::uint32_t> flat_index(std::span<const std::int64_t> shape,
                                        std::span<const std::uint32_t> indices) {
  if (indices.size() != shape.size()) {
    return std::nullopt;
  }
  std::int64_t flat = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (indices[axis] >= shape[axis]) {
      return std::nullopt;
    }
    flat = flat * shape[axis] + indices[axis];
  }
  return static_cast<std::uint32_t>(flat);
}

std::string element_name(Ports ports, std::uint32_t element) {
  const graph::Port& port = *std::ranges::find_if(
      ports, [&](const graph::Port& each) { return element < each.offset + each.size; });
  return fmt::format("{}[{}]", port.name, element - port.offset);
}

}  // namespace onnxverify::spec
