#include "api/fixed_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>

#include "spec/exact.h"

namespace onnxverify::api {
namespace {

std::optional<float> only_value(std::span<const spec::Case> cases, std::uint32_t place) {
  const spec::Enclosure first = cases.front().lower[place];
  const bool is_only =
      spec::is_float(first) && std::ranges::all_of(cases, [&](const spec::Case& each) {
        return each.lower[place].lower == first.lower && each.upper[place].upper == first.lower;
      });
  return is_only ? std::optional(static_cast<float>(first.lower)) : std::nullopt;
}

}  // namespace

bool fits_type(graph::ElementType type, float value) {
  if (type == graph::ElementType::Boolean) {
    return value == 0 || value == 1;
  }
  return std::isfinite(value) && (type == graph::ElementType::Float || value == std::trunc(value));
}

std::vector<graph::FixedInput> find_fixed_inputs(spec::Ports inputs,
                                                 std::span<const spec::Case> cases,
                                                 std::span<const std::uint32_t> places,
                                                 const std::vector<bool>& normalized,
                                                 const spec::Source& source) {
  std::vector<graph::FixedInput> fixed;
  const graph::Port* first_float = nullptr;
  bool any_free = false;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const graph::Port& port = inputs[index];
    const std::size_t start = fixed.size();
    for (std::uint32_t i = port.offset; i < port.offset + port.size && !normalized[index]; ++i) {
      const std::optional<float> value = only_value(cases, places[i]);
      if (!value || !fits_type(port.type, *value)) {
        break;
      }
      fixed.push_back({i, *value});
    }
    if (port.type == graph::ElementType::Float && first_float == nullptr) {
      first_float = &port;
    }
    if (fixed.size() == start + port.size) {
      continue;
    }
    if (port.type != graph::ElementType::Float) {
      source.fail(nullptr, fmt::format("the input {} is not a float, so each of its elements needs "
                                       "one value of its type, with no radius and no normalization",
                                       spec::quote(port.name)));
    }
    fixed.resize(start);
    any_free = true;
  }
  if (!any_free && first_float != nullptr) {
    std::erase_if(fixed, [&](const graph::FixedInput& each) {
      return each.element - first_float->offset < first_float->size;
    });
  }
  return fixed;
}

}  // namespace onnxverify::api
