// Operators that join, cut, repeat or pad tensors along their axes.
#include <algorithm>
#include <limits>

#include "import/capacity.h"
#include "import/operators.h"
#include "import/views.h"

namespace onnxverify::import {
namespace {

Integers split_sizes(Call& call, std::int64_t extent) {
  const auto parts = static_cast<std::int64_t>(call.output_count());
  if (std::optional<Integers> sizes = call.moved_list("split", 1, 13); sizes && !sizes->empty()) {
    return *sizes;
  }
  if (call.opset() >= 18) {
    call.only("num_outputs", parts);
  }
  // From opset 18 on the last part may be smaller.
  const std::int64_t size = (extent + parts - 1) / parts;
  Integers sizes(call.output_count(), size);
  if (call.opset() >= 18) {
    sizes.back() = extent - size * (parts - 1);
  }
  return sizes;
}

Integers slice_coordinates(std::int64_t extent, std::int64_t start, std::int64_t end,
                           std::int64_t step) {
  if (step == 0) {
    refuse("a step is zero");
  }
  if (step < 0 && (end == std::numeric_limits<std::int64_t>::max() ||
                   end == std::numeric_limits<std::int32_t>::max())) {
    refuse("end {} with a negative step is not supported: runtimes disagree on it", end);
  }
  if (extent == 0) {
    return {};
  }
  start += start < 0 ? extent : 0;
  end += end < 0 ? extent : 0;
  step = std::clamp(step, -extent, extent);
  const std::int64_t back = step < 0 ? 1 : 0;
  start = std::clamp<std::int64_t>(start, 0, extent - back);
  end = std::clamp(end, -back, extent - back);
  const std::int64_t count = (end - start + step + (step < 0 ? 1 : -1)) / step;
  return sequence(std::max<std::int64_t>(count, 0), start, step);
}

/// The coordinates of an axis once padded; negative for the constant. Negative pads crop.
Integers padded_coordinates(std::string_view mode, std::int64_t extent, std::int64_t before,
                            std::int64_t after) {
  if (std::max(before, after) > kMaxTensorElements || std::min(before, after) < -extent) {
    refuse("pads {} and {} do not fit an axis of {} elements", before, after, extent);
  }
  const std::int64_t first = std::max<std::int64_t>(-before, 0);
  const std::int64_t kept = extent - first + std::min<std::int64_t>(after, 0);
  const std::int64_t reach = std::max(before, after);
  // ONNX Runtime wraps around only once.
  const bool too_far = (mode == "reflect" && reach >= kept) || (mode == "wrap" && reach > kept);
  if (mode != "constant" && reach > 0 && (kept < 1 || too_far)) {
    refuse("mode={} cannot pad {} elements by {}", mode, kept, reach);
  }
  Integers coordinates = sequence(extent + before + after, -before - first);
  for (std::int64_t& i : coordinates) {
    if (i >= 0 && i < kept) {
      i += first;
    } else if (mode == "edge") {
      i = first + (i < 0 ? 0 : kept - 1);
    } else if (mode == "reflect") {
      i = first + (i < 0 ? -i : 2 * (kept - 1) - i);
    } else {
      i = mode == "wrap" ? first + (i % kept + kept) % kept : -1;
    }
  }
  return coordinates;
}

Value pad_fill(Call& call) {
  if (call.opset() < 11) {
    const auto* value = call.find<float>("value");
    return make_scalar(value != nullptr ? *value : 0);
  }
  const bool given = call.has_input(2) && call.input(2).size() > 0;
  return given ? reshape(call.input(2), {1}) : make_scalar(0);
}

/// `pick`, with `fill` in place of zeros.
Value pick_or_fill(Builder& builder, const Value& x, const std::vector<Integers>& picks,
                   const Value& fill) {
  Value result = x;
  for (std::size_t axis = 0; axis < picks.size(); ++axis) {
    Integers coordinates = picks[axis];
    if (std::ranges::count(coordinates, -1) > 0) {
      Shape slab = result.shape;
      slab[axis] = 1;
      std::ranges::replace(coordinates, std::int64_t{-1}, x.shape[axis]);
      result = concatenate(builder, {result, broadcast(builder, fill, slab)}, axis);
    }
    result = take(builder, result, axis, coordinates);
  }
  return result;
}

}  // namespace

Value lower_concat(Call& call) {
  std::vector<Value> parts{call.input(0)};
  for (std::size_t i = 1; i < call.input_count(); ++i) {
    parts.push_back(call.input(i));
  }
  const std::size_t axis = resolve_axis(call.required<std::int64_t>("axis"), parts[0].rank());
  return concatenate(call.builder(), parts, axis);
}

Value lower_split(Call& call) {
  const Value& x = call.input(0);
  const std::size_t axis = resolve_axis(call.integer("axis", 0), x.rank());
  const Integers sizes = split_sizes(call, x.shape[axis]);
  std::vector<Value> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > x.shape[axis] - start) {
      break;
    }
    parts.push_back(take(call.builder(), x, axis, sequence(size, start)));
    call.set_output(parts.size() - 1, parts.back());
    start += size;
  }
  if (start != x.shape[axis] || parts.size() != sizes.size() ||
      parts.size() != call.output_count()) {
    refuse("{} elements do not split into {} outputs of sizes {}", x.shape[axis],
           call.output_count(), to_text(sizes));
  }
  return parts[0];
}

Value lower_slice(Call& call) {
  const Value& x = call.input(0);
  const std::optional<Integers> starts = call.moved_list("starts", 1, 10);
  const std::optional<Integers> ends = call.moved_list("ends", 2, 10);
  if (!starts || !ends) {
    refuse("`starts` or `ends` is missing");
  }
  const Axes axes = resolve_axes(
      call.moved_list("axes", 3, 10).value_or(sequence(std::ssize(*starts))), x.rank());
  const Integers steps = call.opset() >= 10 && call.has_input(4) ? call.integer_input(4, "steps")
                                                                 : Integers(axes.size(), 1);
  if (starts->size() != axes.size() || ends->size() != axes.size() || steps.size() != axes.size()) {
    refuse("starts, ends, axes and steps differ in length");
  }
  Shape untouched = x.shape;
  for (const std::size_t axis : axes) {
    untouched[axis] = 0;
  }
  std::vector<Integers> picks = pick_all(untouched);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    picks[axes[i]] = slice_coordinates(x.shape[axes[i]], (*starts)[i], (*ends)[i], steps[i]);
  }
  return pick(call.builder(), x, picks);
}

Value lower_tile(Call& call) {
  const Value& x = call.input(0);
  const Integers repeats = call.integer_input(1, "repeats");
  if (repeats.size() != x.rank()) {
    refuse("repeats {} do not fit shape {}", to_text(repeats), to_text(x.shape));
  }
  size_of({static_cast<std::int64_t>(size_of(repeats)), static_cast<std::int64_t>(x.size())});
  Value result = x;
  for (std::size_t axis = 0; axis < x.rank(); ++axis) {
    Integers coordinates = sequence(x.shape[axis] * repeats[axis]);
    for (std::int64_t& coordinate : coordinates) {
      coordinate %= x.shape[axis];
    }
    result = repeats[axis] == 1 ? result : take(call.builder(), result, axis, coordinates);
  }
  return result;
}

Value lower_pad(Call& call) {
  const Value& x = call.input(0);
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Integers pads = call.moved_list("pads", 1, 11).value_or(Integers());
  const Axes axes = call.opset() >= 18 && call.has_input(3)
                        ? resolve_axes(call.integer_input(3, "axes"), x.rank())
                        : axis_range(0, x.rank());
  if (pads.size() != 2 * axes.size()) {
    refuse("pads {} do not fit {} axes", to_text(pads), axes.size());
  }
  if (mode == "wrap" && !pads.empty() && std::ranges::min(pads) < 0) {
    refuse("mode=wrap with negative pads is not supported: runtimes disagree on it");
  }
  std::vector<Integers> picks = pick_all(x.shape);
  Shape shape = x.shape;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    picks[axes[i]] = padded_coordinates(mode, x.shape[axes[i]], pads[i], pads[axes.size() + i]);
    shape[axes[i]] = std::ssize(picks[axes[i]]);
    size_of(shape);
  }
  const Value fill = pad_fill(call);
  return mode != "constant" || is_all(fill, 0) ? pick(call.builder(), x, picks)
                                               : pick_or_fill(call.builder(), x, picks, fill);
}

Value lower_reverse_sequence(Call& call) {
  const Value& x = call.input(0);
  const bool batch_first = !call.flag("batch_axis", true);
  if (call.flag("time_axis", false) != batch_first) {
    refuse("batch_axis and time_axis are the same");
  }
  const Integers lengths = call.integer_input(1, "sequence_lens");
  if (x.rank() < 2 || std::ssize(lengths) != x.shape[batch_first ? 0 : 1]) {
    refuse("sequence_lens {} do not fit shape {}", to_text(lengths), to_text(x.shape));
  }
  const std::int64_t steps = x.shape[batch_first ? 1 : 0];
  Integers rows = sequence(x.shape[0] * x.shape[1]);
  for (std::int64_t& row : rows) {
    const std::int64_t time = batch_first ? row % steps : row / x.shape[1];
    const std::int64_t length =
        lengths[static_cast<std::size_t>(batch_first ? row / steps : row % x.shape[1])];
    if (length < 1 || length > steps) {
      refuse("a sequence of length {} does not fit {} steps", length, steps);
    }
    row += time < length ? (length - 1 - 2 * time) * (batch_first ? 1 : x.shape[1]) : 0;
  }
  const Value matrix = reshape(x, {std::ssize(rows), extent_of(x.shape, 2, x.rank())});
  return reshape(take(call.builder(), matrix, 0, rows), x.shape);
}

Value lower_trilu(Call& call) {
  const Value& x = call.input(0);
  const bool upper = call.flag("upper", true);
  const double diagonal = call.has_input(1) ? call.exact_scalar(1, "k").real(0) : 0;
  const std::int64_t rows = x.shape[resolve_axis(-2, x.rank())];
  const std::int64_t columns = x.shape.back();
  Index positions(x.size());
  for (std::uint32_t j = 0; j < positions.size(); ++j) {
    const std::int64_t above = j % columns - j / columns % rows;
    const double distance = static_cast<double>(above) - diagonal;
    positions[j] = (upper ? distance >= 0 : distance <= 0) ? j : kNoElement;
  }
  return select(call.builder(), x, std::move(positions), x.shape);
}

}  // namespace onnxverify::import
