// A wide tile runs the kernels best, but on a convolution each of its lanes pays for the union of
// all their windows. So there a tile takes a compact block of positions, of the window's shape.
#include "proof/tiling.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

namespace onnxverify::proof {
namespace {

/// The positions of a layer that comes from a convolution.
struct Grid {
  std::uint32_t rows;
  std::uint32_t columns;
  std::uint32_t channels;
  /// How far the window of one position reaches beyond it, counted in positions.
  double reach_y = 0;
  double reach_x = 0;
};

/// Follows each layer's first input down.
std::optional<Grid> grid_of(core::Plan plan, const core::Layer& top) {
  std::optional<Grid> grid;
  double stride_y = 1;
  double stride_x = 1;
  for (const core::Layer* layer = &top; layer->input_count > 0; layer = &plan.input(*layer)) {
    if (layer->primitive != core::Primitive::Linear) {
      continue;
    }
    const core::Geometry& geometry = plan.parameters<core::LinearParameters>(*layer).geometry;
    if (geometry.y.output * geometry.x.output == 1) {
      break;
    }
    if (!grid) {
      if (layer->size != top.size) {
        break;
      }
      grid = {geometry.images * geometry.y.output, geometry.x.output, geometry.output_channels};
    }
    stride_y *= geometry.y.stride;
    stride_x *= geometry.x.stride;
    grid->reach_y += (geometry.y.taps - 1) * geometry.y.dilation / stride_y;
    grid->reach_x += (geometry.x.taps - 1) * geometry.x.dilation / stride_x;
  }
  return grid;
}

struct Block {
  std::uint32_t lanes = 0;
  std::uint32_t rows = 1;
};

Block cheapest_block(const Grid& grid, double ends_per_position, std::uint32_t max_lanes) {
  // The layers on the way down have smaller windows than the input.
  constexpr double kMeanReach = 0.7;
  // What a position costs whatever the lanes, as a number of them.
  constexpr double kOverhead = 48;
  const double reach_y = kMeanReach * grid.reach_y;
  const double reach_x = kMeanReach * grid.reach_x;
  Block best;
  double least = INFINITY;
  for (std::uint32_t lanes = kVectorLanes; lanes <= max_lanes; lanes += kVectorLanes) {
    const double positions = std::max(1.0, lanes / ends_per_position);
    const double rows =
        std::clamp(std::round(std::max(std::sqrt(positions * (reach_y + 1e-3) / (reach_x + 1e-3)),
                                       positions / grid.columns)),
                   1.0, static_cast<double>(grid.rows));
    const double height = std::min(rows, positions);
    const double area = std::min<double>(height + reach_y, grid.rows) *
                        std::min<double>(positions / height + reach_x, grid.columns);
    if (const double cost = area * (lanes + kOverhead) / lanes; cost <= least) {
      least = cost;
      best = {lanes, static_cast<std::uint32_t>(rows)};
    }
  }
  return best;
}

/// Strips of `height` rows, each taken a column at a time, and every other one backwards.
void order_in_strips(const Grid& grid, std::uint32_t height, std::vector<core::End>& ends) {
  std::vector<std::uint32_t> starts(std::size_t{grid.rows} * grid.columns + 1);
  for (const core::End end : ends) {
    ++starts[end.neuron / grid.channels + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<core::End> ordered;
  ordered.reserve(ends.size());
  for (std::uint32_t top = 0; top < grid.rows; top += height) {
    for (std::uint32_t step = 0; step < grid.columns; ++step) {
      const std::uint32_t x = top / height % 2 == 0 ? step : grid.columns - 1 - step;
      for (std::uint32_t y = top; y < std::min(top + height, grid.rows); ++y) {
        const std::size_t position = std::size_t{y} * grid.columns + x;
        for (std::uint32_t place = starts[position]; place < starts[position + 1]; ++place) {
          ordered.push_back(ends[place]);
        }
      }
    }
  }
  ends = std::move(ordered);
}

}  // namespace

std::uint32_t arrange_ends(core::Plan plan, const core::Layer& layer, std::vector<core::End>& ends,
                           std::uint32_t max_lanes, unsigned sharers) {
  if (ends.size() <= kVectorLanes) {
    return kVectorLanes;
  }
  std::size_t widest = max_lanes;
  if (const std::optional<Grid> grid = grid_of(plan, layer)) {
    const Block block = cheapest_block(
        *grid, static_cast<double>(ends.size()) * grid->channels / layer.size, max_lanes);
    order_in_strips(*grid, block.rows, ends);
    widest = block.lanes;
  }
  const std::size_t tiles = ((ends.size() + widest - 1) / widest + sharers - 1) / sharers * sharers;
  const std::size_t even = (ends.size() + tiles - 1) / tiles;
  return static_cast<std::uint32_t>((even + kVectorLanes - 1) / kVectorLanes * kVectorLanes);
}

}  // namespace onnxverify::proof
