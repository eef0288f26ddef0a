// A Graph and a Brief, as the bytes that a device reads.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "export/brief.h"
#include "plan/planner.h"

namespace onnxverify::exporter {

/// By onnxverify_rung.
inline constexpr std::array<std::string_view, 4> kRungNames = {"ibp", "rows", "crown", "split"};

struct Settings {
  onnxverify_rung last_rung = ONNXVERIFY_SPLIT;
  std::uint32_t split_depth = 12;
  /// The most that the workspace may take. The widest tile that fits is chosen.
  std::optional<std::size_t> ram_bytes;
};

class CompiledImage {
 public:
  /// Throws Error if it is too large for `ram_bytes`, saying what is needed, or for any device.
  CompiledImage(const graph::Graph& graph, const Brief& brief, const Settings& settings);

  [[nodiscard]] std::span<const std::uint32_t> words() const { return words_; }
  [[nodiscard]] const device::Image& view() const { return device::image_at(words_.data()); }
  [[nodiscard]] std::size_t workspace_bytes() const { return view().places.end; }

  /// For each rung that it has, the most work in a check that climbs no higher.
  [[nodiscard]] std::vector<double> most_work() const;
  /// The most work in one step, which is how far a call can pass its budget.
  [[nodiscard]] double longest_step() const;

 private:
  std::vector<std::uint32_t> words_;
};

}  // namespace onnxverify::exporter
