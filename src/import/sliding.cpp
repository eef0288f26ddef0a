#include "import/sliding.h"

#include <algorithm>

#include "import/capacity.h"
#include "import/views.h"

namespace onnxverify::import {
namespace {

void pad_to_same(Window& window, bool extra_after) {
  const std::int64_t output = (window.input + window.stride - 1) / window.stride;
  const std::int64_t needed = (output - 1) * window.stride + window.span() - window.input;
  // ONNX Runtime lets the pad before be negative, where others stop at 0.
  if ((extra_after ? needed : needed + 1) / 2 < 0) {
    refuse(
        "auto_pad with strides this far past the kernel is not supported: runtimes disagree on the "
        "pads");
  }
  const std::int64_t total = std::max<std::int64_t>(needed, 0);
  window.before = extra_after ? total / 2 : total - total / 2;
  window.after = total - window.before;
}

std::int64_t count_outputs(const Window& window, bool ceil_mode) {
  const std::int64_t room = window.input + window.before + window.after - window.span();
  const std::int64_t reach = room + (ceil_mode ? window.stride - 1 : 0);
  if (reach < 0) {
    refuse("a window of {} does not fit in {} padded elements", window.span(),
           room + window.span());
  }
  const std::int64_t last = reach / window.stride;
  // Rounding up never adds a window that starts in the padding after the input.
  return ceil_mode && window.position(last, 0) >= window.input ? last : last + 1;
}

}  // namespace

Integers spatial_attribute(Call& call, std::string_view name, std::size_t count,
                           std::int64_t least) {
  Integers list = call.integers(name, Integers(count, least));
  const auto in_range = [&](std::int64_t x) { return x >= least && x <= kMaxTensorElements; };
  if (list.size() != count || !std::ranges::all_of(list, in_range)) {
    refuse("{}={} is not supported: it takes {} numbers from {} up", name, to_text(list), count,
           least);
  }
  return list;
}

std::string_view auto_pad(Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Windows read_windows(Call& call, const Shape& input, const Integers& kernel) {
  const std::size_t count = kernel.size();
  if (count == 0 || input.size() != count + 2 || size_of(input) == 0 || size_of(kernel) == 0) {
    refuse("a kernel of shape {} does not fit an input of shape {}", to_text(kernel),
           to_text(input));
  }
  const Integers strides = spatial_attribute(call, "strides", count, 1);
  const Integers dilations = spatial_attribute(call, "dilations", count, 1);
  const Integers pads = spatial_attribute(call, "pads", 2 * count, 0);
  if (auto_pad(call) != "NOTSET" && std::ranges::max(pads) > 0) {
    refuse("it has both pads and auto_pad={}", auto_pad(call));
  }
  Windows windows;
  for (std::size_t i = 0; i < count; ++i) {
    windows.push_back(
        {input[i + 2], 0, kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
    size_of({windows.back().span()});
  }
  return windows;
}

void fit_windows(Call& call, Windows& windows, bool ceil_mode) {
  const std::string_view mode = auto_pad(call);
  for (Window& window : windows) {
    if (mode.starts_with("SAME")) {
      pad_to_same(window, mode == "SAME_UPPER");
    }
    window.output = count_outputs(window, ceil_mode);
    if (mode != "NOTSET" && window.output != count_outputs(window, false)) {
      refuse("ceil_mode=1 with auto_pad={} is not supported: runtimes disagree on the size", mode);
    }
  }
}

Shape output_shape(const Windows& windows, std::int64_t images, std::int64_t channels) {
  Shape shape{images};
  for (const Window& window : windows) {
    shape.push_back(window.output);
  }
  shape.push_back(channels);
  size_of(shape);
  return shape;
}

Value unfold(Builder& builder, const Value& value, const Windows& windows) {
  std::vector<Integers> picks = pick_all({value.shape[0], value.shape[1]});
  Shape split{value.shape[0], value.shape[1]};
  Axes channel_and_taps{1};
  for (const Window& window : windows) {
    split.insert(split.end(), {window.output, window.taps});
    size_of(split);
    channel_and_taps.push_back(split.size() - 1);
    Integers& coordinates = picks.emplace_back(sequence(window.output * window.taps));
    for (std::int64_t& i : coordinates) {
      i = window.position(i / window.taps, i % window.taps);
      i = i < window.input ? i : -1;
    }
  }
  return transpose(builder, reshape(pick(builder, value, picks), split),
                   order_with_last(channel_and_taps, split.size()));
}

Value absorb_padding(Builder& builder, const Value& value, Windows& windows) {
  if (!value.is_padded()) {
    return value;
  }
  std::vector<Integers> picks = pick_all(value.shape);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    Window& window = windows[i];
    const std::int64_t run = extent_of(value.shape, i + 3, value.rank());
    std::int64_t first = window.input;
    std::int64_t last = -1;
    for (std::uint32_t j = 0; j < value.map->index.size(); ++j) {
      if (value.source(j) != kNoElement) {
        first = std::min(first, j / run % window.input);
        last = std::max(last, j / run % window.input);
      }
    }
    if (first <= last) {
      window.before += first;
      window.input = last - first + 1;
      picks[i + 2] = sequence(window.input, first);
    }
  }
  return pick(builder, value, picks);
}

}  // namespace onnxverify::import
