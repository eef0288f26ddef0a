// Convolutions and pools. Their results are stored channels-last.
#include <algorithm>

#include "import/algebra.h"
#include "import/fold.h"
#include "import/integer_kernels.h"
#include "import/matrices.h"
#include "import/operators.h"
#include "import/sliding.h"

namespace onnxverify::import {
namespace {

core::Axis to_axis(const Window& window) {
  const auto narrow = [](std::int64_t count) { return static_cast<std::uint32_t>(count); };
  return {narrow(window.input),  narrow(window.output),   narrow(window.taps),
          narrow(window.stride), narrow(window.dilation), narrow(window.before)};
}

std::optional<Value> convolve_directly(Builder& builder, const Value& x, const Value& kernel,
                                       Windows windows, std::int64_t groups) {
  if (windows.size() > 2) {
    return std::nullopt;
  }
  const Value image = channels_last(builder, absorb_padding(builder, x, windows));
  core::Geometry geometry;
  geometry.images = static_cast<std::uint32_t>(x.shape[0]);
  geometry.y = windows.size() == 2 ? to_axis(windows.front()) : core::Axis{};
  geometry.x = to_axis(windows.back());
  geometry.input_channels = static_cast<std::uint32_t>(x.shape[1]);
  geometry.output_channels = static_cast<std::uint32_t>(kernel.shape[0]);
  geometry.groups = static_cast<std::uint32_t>(groups);
  return convolve(builder, image, kernel, geometry);
}

/// For what a Linear cannot do: three spatial axes, or a kernel that is computed in the graph.
Value convolve_as_product(Builder& builder, const Value& x, const Value& kernel,
                          const Windows& windows, std::int64_t groups) {
  const Value patches = unfold(builder, x, windows);
  const std::int64_t terms = extent_of(kernel.shape, 1, kernel.rank());
  const std::int64_t positions = extent_of(patches.shape, 0, windows.size() + 1);
  const Value left = transpose(builder, reshape(patches, {positions, groups, terms}), {1, 0, 2});
  const Value right = reshape(kernel, {groups, kernel.shape[0] / groups, terms});
  return transpose(builder, matmul(builder, left, right, true), {1, 0, 2});
}

Value convolution(Call& call, const Value& x, const Value& kernel, const Windows& windows,
                  std::int64_t groups) {
  Builder& builder = call.builder();
  const Shape shape = output_shape(windows, x.shape[0], kernel.shape[0]);
  const std::optional<Value> direct = convolve_directly(builder, x, kernel, windows, groups);
  Value y =
      reshape(direct ? *direct : convolve_as_product(builder, x, kernel, windows, groups), shape);
  if (call.has_input(2)) {
    check_bias_scale(call);
    y = add(builder, y, reshape(call.floats(2), {kernel.shape[0]}));
  }
  return channels_first(builder, y);
}

Windows kernel_windows(Call& call, const Value& x, const Value& kernel) {
  if (kernel.rank() < 3 || kernel.size() == 0) {
    refuse("weights of shape {} are not a kernel", to_text(kernel.shape));
  }
  const Integers taps(kernel.shape.begin() + 2, kernel.shape.end());
  if (const Integers stated = call.integers("kernel_shape", taps); stated != taps) {
    refuse("kernel_shape={} differs from the weights' {}", to_text(stated), to_text(taps));
  }
  return read_windows(call, x.shape, taps);
}

[[noreturn]] void refuse_channels(const Value& x, const Value& kernel, std::int64_t groups) {
  refuse("weights of shape {} with group={} do not fit an input of shape {}", to_text(kernel.shape),
         groups, to_text(x.shape));
}

/// Sets `before` and `output` of each axis of a ConvTranspose.
void fit_transposed_windows(Call& call, Windows& windows) {
  const std::string_view mode = auto_pad(call);
  const Integers extra = spatial_attribute(call, "output_padding", windows.size(), 0);
  const bool stated = !call.integers("output_shape", {}).empty();
  const Integers sizes = spatial_attribute(call, "output_shape", windows.size(), 1);
  for (std::size_t i = 0; i < windows.size(); ++i) {
    Window& window = windows[i];
    const std::int64_t full = (window.input - 1) * window.stride + window.span() + extra[i];
    window.output = full - window.before - window.after;
    if (stated || mode.starts_with("SAME")) {
      window.output = stated ? sizes[i] : window.input * window.stride;
      if (!stated && (window.output > full || extra[i] > 0)) {
        refuse(
            "auto_pad={} with output_padding, or a stride wider than the kernel, is not supported",
            mode);
      }
      if (window.output > full + (window.stride > extra[i] + 1 ? 1 : 0)) {
        refuse("output_shape={} is larger than the input can fill", to_text(sizes));
      }
      const std::int64_t total = std::max<std::int64_t>(full - window.output, 0);
      if (total % 2 != 0 && call.opset() < 11) {
        refuse(
            "an odd padding from output_shape or auto_pad needs opset 11: before it, the "
            "specification and runtimes put the odd pad at opposite ends");
      }
      window.before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    if (window.output < 1) {
      refuse("its pads leave no output");
    }
  }
}

/// [inputs, outputs in group, taps...] as the kernel of the equivalent convolution.
Value mirror_kernel(Builder& builder, const Value& kernel, std::int64_t groups) {
  const std::int64_t taps = extent_of(kernel.shape, 2, kernel.rank());
  const Value grouped = reshape(kernel, {groups, kernel.shape[0] / groups, kernel.shape[1], taps});
  const Value swapped = transpose(builder, grouped, {0, 2, 1, 3});
  Shape shape = kernel.shape;
  shape[0] = groups * kernel.shape[1];
  shape[1] = kernel.shape[0] / groups;
  return reshape(take(builder, swapped, 3, sequence(taps, taps - 1, -1)), shape);
}

/// Whether the last window holds only zeros that a Pad has put after the image.
bool ends_in_added_zeros(Builder& builder, const Value& x, Windows windows) {
  absorb_padding(builder, x, windows);
  return std::ranges::any_of(windows, [](const Window& window) {
    return window.position(window.output - 1, 0) >= window.input;
  });
}

Windows pool_windows(Call& call, const Value& x) {
  Windows windows = read_windows(call, x.shape, call.required<Integers>("kernel_shape"));
  const bool ceil_mode = call.flag("ceil_mode", false);
  fit_windows(call, windows, ceil_mode);
  const auto is_dilated = [](const Window& window) { return window.span() != window.taps; };
  // ONNX Runtime works out these pads without the dilation.
  if (auto_pad(call).starts_with("SAME") && std::ranges::any_of(windows, is_dilated)) {
    refuse("auto_pad={} with dilations is not supported: runtimes disagree on the pads",
           auto_pad(call));
  }
  if (ceil_mode && x.is_padded() && ends_in_added_zeros(call.builder(), x, windows)) {
    refuse(
        "its last window starts in the zeros of a Pad; ONNX Runtime merges such a Pad into the "
        "pool, and ceil_mode=1 then drops the window");
  }
  return windows;
}

/// For each output position, the taps that read the input, or with `padding` the padded input.
Value count_taps(Builder& builder, const Windows& windows, bool padding) {
  Value counts = make_integers({1}, {});
  for (std::size_t i = 0; i < windows.size(); ++i) {
    const Window& window = windows[i];
    const std::int64_t begin = padding ? -window.before : 0;
    const std::int64_t end = window.input + (padding ? window.after : 0);
    Integers along(static_cast<std::size_t>(window.output));
    for (std::int64_t j = 0; j < window.output * window.taps; ++j) {
      const std::int64_t position = window.position(j / window.taps, j % window.taps);
      along[static_cast<std::size_t>(j / window.taps)] +=
          position >= begin && position < end ? 1 : 0;
    }
    if (std::ranges::min(along) == 0) {
      refuse("a window lies wholly in the padding");
    }
    const Value list = along_axis(make_integers(along, {window.output}), i + 1, windows.size() + 2);
    counts = fold_integers(builder, integer_function(Arithmetic::Multiply), counts, list);
  }
  return cast_constant(builder, counts, Type::Float);
}

/// Where ceil_mode pushes a window past the pads, ONNX Runtime's kernels for integers and for
/// opsets before 19 count those taps as padding too. A Pad that it merges into the pool makes
/// padding count.
void check_last_count(Call& call, const Windows& windows, bool with_padding) {
  const auto overhangs = [](const Window& window) {
    return window.position(window.output - 1, window.taps - 1) >= window.input + window.after;
  };
  const bool after_pad = call.input(0).is_padded() || call.producer(0, "Pad");
  if (!(with_padding || after_pad) || std::ranges::none_of(windows, overhangs)) {
    return;
  }
  if (call.opset() < 19 || reads_quantized(call)) {
    refuse(
        "ceil_mode=1 {} needs opset 19 and an input that is not quantized: otherwise runtimes "
        "disagree on the last window's count",
        with_padding ? "with count_include_pad=1" : "after a Pad");
  }
}

bool is_never_negative(const Builder& builder, NodeId node) {
  using core::Function;
  if (const auto* clip = builder.activation(node, Function::Clip)) {
    return clip->first >= 0 && clip->second >= 0;
  }
  return builder.activation(node, Function::Relu) != nullptr ||
         builder.activation(node, Function::Abs) != nullptr;
}

Value pool(Builder& builder, const Value& x, const Windows& windows,
           Value (*reduce)(Builder&, const Value&, std::size_t)) {
  const Shape shape = output_shape(windows, x.shape[0], x.shape[1]);
  const Value patches = unfold(builder, x, windows);
  return reshape(reduce(builder, patches, patches.size() / size_of(shape)), shape);
}

}  // namespace

Value lower_conv(Call& call) {
  const Value x = call.floats(0);
  const Value kernel = call.floats(1);
  Windows windows = kernel_windows(call, x, kernel);
  fit_windows(call, windows, false);
  const std::int64_t groups = call.integer("group", 1);
  if (groups < 1 || kernel.shape[0] % groups != 0 || kernel.shape[1] * groups != x.shape[1]) {
    refuse_channels(x, kernel, groups);
  }
  return convolution(call, x, kernel, windows, groups);
}

Value lower_conv_transpose(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const Value kernel = call.floats(1);
  Windows windows = kernel_windows(call, x, kernel);
  fit_transposed_windows(call, windows);
  const std::int64_t groups = call.integer("group", 1);
  if (groups < 1 || kernel.shape[0] % groups != 0 || kernel.shape[0] != x.shape[1]) {
    refuse_channels(x, kernel, groups);
  }
  // Spread the input out by the stride, with zeros between, and convolve it by the mirrored kernel.
  std::vector<Integers> picks = pick_all({x.shape[0], x.shape[1]});
  Shape spread{x.shape[0], x.shape[1]};
  for (Window& window : windows) {
    const std::int64_t length = window.output + window.span() - 1;
    spread.push_back(length);
    size_of(spread);
    for (std::int64_t& i :
         picks.emplace_back(sequence(length, window.before + 1 - window.span()))) {
      i = i % window.stride == 0 && i / window.stride < window.input ? i / window.stride : -1;
    }
    window = {length, window.output, window.taps, 1, window.dilation, 0, 0};
  }
  return convolution(call, pick(builder, x, picks), mirror_kernel(builder, kernel, groups), windows,
                     groups);
}

Value lower_average_pool(Call& call) {
  Builder& builder = call.builder();
  const Value x = call.floats(0);
  const Windows windows = pool_windows(call, x);
  const Value sums = pool(builder, x, windows, sum_runs);
  const bool with_padding = call.flag("count_include_pad", false);
  check_last_count(call, windows, with_padding);
  const Value counts = count_taps(builder, windows, with_padding);
  return channels_first(builder, divide(builder, sums, counts));
}

Value lower_max_pool(Call& call) {
  Builder& builder = call.builder();
  call.irrelevant("storage_order");  // Of the indices, which are refused if anything reads them.
  const Value x = call.floats(0);
  const Windows windows = pool_windows(call, x);
  if (x.is_padded() && !x.is_constant() && !is_never_negative(builder, x.node)) {
    refuse(
        "its input is padded with zeros and may be negative; ONNX Runtime merges such a Pad into "
        "the pool, which changes the result");
  }
  // Zeros that the input has been padded with compete for the maximum; the pool's padding does not.
  const Value image = x.is_constant() ? own_storage(builder, x) : without_padding(builder, x);
  const Value greatest = pool(builder, image, windows, max_runs);
  count_taps(builder, windows, false);  // Refuses a window with nothing in it.
  return channels_first(builder, greatest);
}

}  // namespace onnxverify::import
