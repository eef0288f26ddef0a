#include "simd/sweep_plan.h"

#include <algorithm>

#include "core/bits.h"

namespace onnxverify::simd {
namespace {

/// The inputs or the outputs of one axis that lie in the window.
struct Side {
  std::int64_t first;
  std::int64_t end;
  /// Position p has its neurons at p * neurons, and adds p * weights + offset to a weight's place.
  std::uint32_t neurons;
  std::uint32_t weights;
  std::uint32_t offset;

  [[nodiscard]] core::CombineTerm at(std::int64_t position) const {
    const auto p = static_cast<std::uint32_t>(position);
    return {p * neurons, p * weights + offset};
  }
};

/// The distances between two positions of an axis, among the inputs, the outputs and the weights.
struct Steps {
  std::uint32_t input;
  std::uint32_t output;
  std::uint32_t tap;
};

void lay_out(const core::Axis& axis, core::Interval<std::uint32_t> window, Steps steps,
             bool forwards, std::uint32_t columns, bool joins, SweepAxis& laid) {
  const core::Interval<std::int32_t> field = core::receptive_field(axis, window);
  const Side inputs = {field.lower, field.upper + 1, steps.input, steps.tap,
                       axis.padding * steps.tap};
  const Side outputs = {window.lower, window.upper + 1, steps.output, 0 - axis.stride * steps.tap,
                        0};
  const Side& sources = forwards ? inputs : outputs;
  const Side& targets = forwards ? outputs : inputs;
  laid.sources.clear();
  laid.stops.clear();
  for (std::int64_t source = sources.first; source < sources.end; ++source) {
    laid.sources.push_back(sources.at(source));
  }
  // Counts the taps from the end that the lowest source has.
  const auto tap_of = [&](std::int64_t source, std::int64_t target) {
    return forwards ? source + axis.padding - target * axis.stride
                    : std::int64_t{axis.taps} - 1 - (target + axis.padding - source * axis.stride);
  };
  std::int64_t first = sources.first;
  std::int64_t end = sources.first;
  for (std::int64_t target = targets.first; target < targets.end; ++target) {
    for (; first < sources.end && tap_of(first, target) < 0; ++first) {
    }
    for (; end < sources.end && tap_of(end, target) < axis.taps; ++end) {
    }
    const SweepAxis::Stop stop = {targets.at(target).neuron, targets.at(target).weights, columns,
                                  static_cast<std::uint32_t>(first - sources.first),
                                  static_cast<std::uint32_t>(end - sources.first)};
    if (first == end) {
      continue;
    }
    if (joins && !laid.stops.empty() && laid.stops.back().first == stop.first &&
        laid.stops.back().end == stop.end) {
      laid.stops.back().columns += columns;
    } else {
      laid.stops.push_back(stop);
    }
  }
}

template <class Item>
void make_room(std::vector<Item>& items, std::size_t count) {
  items.resize(std::max(items.size(), count + core::kWordBits));
}

}  // namespace

SweepPlan& plan_sweep(const core::Geometry& geometry, const core::Window& window, bool forwards) {
  thread_local SweepPlan plan;
  const std::uint32_t inputs = geometry.input_channels;
  const std::uint32_t outputs = geometry.output_channels;
  const std::uint32_t input_row = geometry.x.input * inputs;
  const std::uint32_t output_row = geometry.x.output * outputs;
  plan.source_channels = forwards ? inputs : outputs;
  plan.source_image = geometry.y.input * input_row;
  plan.target_image = geometry.y.output * output_row;
  plan.term_weights = outputs;
  plan.column_weights = 1;
  if (!forwards) {
    std::swap(plan.source_image, plan.target_image);
    std::swap(plan.term_weights, plan.column_weights);
  }

  const std::uint32_t columns = forwards ? outputs : inputs;
  const std::uint32_t tap = geometry.group_inputs() * outputs;
  const bool along_x = geometry.x.taps >= geometry.y.taps;
  // Inputs side by side have their weights side by side too, so they can be one product's columns.
  lay_out(geometry.x, window.x, {inputs, outputs, tap}, forwards, columns,
          along_x && !forwards && geometry.groups == 1, along_x ? plan.along : plan.across);
  lay_out(geometry.y, window.y, {input_row, output_row, geometry.x.taps * tap}, forwards, columns,
          false, along_x ? plan.across : plan.along);

  const std::size_t thickness = std::min<std::size_t>(along_x ? geometry.y.taps : geometry.x.taps,
                                                      plan.across.sources.size());
  make_room(plan.band, plan.along.sources.size() * thickness * plan.source_channels);
  make_room(plan.starts, std::max<std::size_t>(plan.along.sources.size(), geometry.taps()));
  make_room(plan.columns, forwards ? outputs : input_row);
  return plan;
}

}  // namespace onnxverify::simd
