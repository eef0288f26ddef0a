// Dense layers and convolutions: y = W x + b, with the scales and shifts that follow folded in.
//
// Let abs(x) <= m, S = abs(W) m, and B the magnitude of the chain's constant terms. An execution
// has k terms, each wrong by g(c) before it is summed. Every partial sum lies between minus the
// total of the negative terms and the total of the positive ones; those two add up to at most S and
// differ by W x. So in any order the error is at most g(k + c) * ((S + abs(W x)) / 2 + B) + g(c) *
// (S + B). The backward product A W is wrong on any such x by at most g(its depth) * abs(A) S.
#include "core/primitives/combiner.h"
#include "core/primitives/primitives.h"
#include "core/primitives/window.h"

namespace onnxverify::core {
namespace {

template <class T, class Weight>
void run(const Kernels<T>& kernels, const Apply<T, Weight>& job) {
  if constexpr (std::is_same_v<Weight, float>) {
    kernels.apply(job);
  } else {
    apply_int8(job);
  }
}

/// Runs Apply for every output, into the arrays of `sums`. `list(first, last, add)` calls
/// `add(input, term)` for the inputs that matter. Returns the most terms that a sum had.
template <class T, class Weight, class List>
std::uint32_t apply_everywhere(const Forward<T>& forward, const LinearParameters& linear,
                               const Apply<T, Weight>& sums, List list) {
  const Geometry geometry = linear.geometry;
  const std::uint32_t inputs = geometry.group_inputs();
  const std::uint32_t chunk = forward.plan().header().chunk;
  ApplyTerm<T>* const terms = forward.terms();
  Apply<T, Weight> job = sums;
  job.terms = terms;
  job.outputs = geometry.group_outputs();
  std::uint32_t most = 0;
  for_each_output(geometry, [&](Position output, std::uint32_t position) {
    for (std::uint32_t group = 0; group < geometry.groups; ++group) {
      const std::uint32_t first_output = position * geometry.output_channels + group * job.outputs;
      job.weights = forward.plan().template at<Weight>(linear.weights_at) + group * job.outputs;
      job.center = sums.center + first_output;
      job.spread = sums.spread != nullptr ? sums.spread + first_output : nullptr;
      job.magnitude = sums.magnitude != nullptr ? sums.magnitude + first_output : nullptr;
      std::uint32_t done = 0;
      std::uint32_t count = 0;
      const auto flush = [&] {
        job.count = count;
        job.accumulates = done != 0;
        run(forward.kernels(), job);
        done += count;
        count = 0;
      };
      for_each_source(geometry, output, [&](std::uint32_t source, std::uint32_t tap) {
        const std::uint32_t first = source * geometry.input_channels + group * inputs;
        list(first, first + inputs, [&](std::uint32_t input, ApplyTerm<T> term) {
          term.weights = (tap * inputs + input - first) * geometry.output_channels;
          terms[count++] = term;
          if (count == chunk) {
            flush();
          }
        });
      });
      if (count != 0 || done == 0) {
        flush();
      }
      most = max(most, done);
    }
  });
  return most;
}

/// The inputs [first, last] along one axis that the outputs in `outputs` read; empty if first >
/// last.
Interval<std::int32_t> receptive_field(const Axis& axis, Interval<std::uint32_t> outputs) {
  const auto first = static_cast<std::int32_t>(input_of(axis, outputs.lower, 0));
  const auto last = static_cast<std::int32_t>(input_of(axis, outputs.upper, axis.taps - 1));
  return {max<std::int32_t>(first, 0), min(last, static_cast<std::int32_t>(axis.input) - 1)};
}

/// The smallest box of output positions that holds every active neuron.
struct Window {
  Interval<std::uint32_t> images = {kNoElement, 0};
  Interval<std::uint32_t> y = {kNoElement, 0};
  Interval<std::uint32_t> x = {kNoElement, 0};

  Window(const Geometry& geometry, const std::uint32_t* active, std::uint32_t size) {
    const std::uint32_t channels = geometry.output_channels;
    using Range = Interval<std::uint32_t>;
    for (std::uint32_t j = next_bit(active, 0, size); j < size;) {
      const std::uint32_t position = j / channels;
      const std::uint32_t row = position / geometry.x.output;
      x = hull(x, Range::point(position % geometry.x.output));
      y = hull(y, Range::point(row % geometry.y.output));
      images = hull(images, Range::point(row / geometry.y.output));
      // Nothing in this row up to the window's edge can widen it.
      j = next_bit(active, (row * geometry.x.output + x.upper + 1) * channels, size);
    }
  }
};

template <class Weight>
struct LinearRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const auto& linear = workspace.plan().parameters<LinearParameters>(layer);
    const float* x = workspace.input_bounds(layer).lower;
    Apply<float, Weight> sums{};
    sums.center = workspace.bounds(layer).lower;
    apply_everywhere(workspace, linear, sums,
                     [x](std::uint32_t first, std::uint32_t last, auto add) {
                       for (std::uint32_t i = first; i < last; ++i) {
                         if (x[i] != 0) {
                           add(i, {0, x[i], 0, 0});
                         }
                       }
                     });
    const auto* bias = workspace.plan().at<float>(linear.bias.shift_at);
    for (std::uint32_t first = 0; first < layer.size; first += linear.bias.period) {
      for (std::uint32_t j = 0, count = min(linear.bias.period, layer.size - first); j < count;
           ++j) {
        sums.center[first + j] += bias[j];
      }
    }
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Plan plan = forward.plan();
    const auto& linear = plan.parameters<LinearParameters>(layer);
    const Layer& input = plan.input(layer);
    const Rounding& rounding = layer.rounding;
    const BoundArrays<T> x = forward.bounds(input);
    const BoundArrays<T> y = forward.bounds(layer);
    const std::uint32_t* live = forward.live(input);
    const auto sum_error = [chunk = plan.header().chunk](std::uint32_t terms) {
      return growth<T>(min(terms, chunk) + terms / chunk + 1);
    };

    // Without relaxations S is not summed apart: its share, g(k + c) S, rides in the radius.
    const T whole_error =
        forward.execution_error(rounding.terms + rounding.roundings, rounding.stored);
    const T share = forward.relaxes() ? 0 : up(whole_error + sum_error(linear.geometry.terms()));
    Apply<T, Weight> sums{};
    sums.center = y.lower;
    sums.spread = y.upper;
    sums.magnitude = forward.relaxes() ? forward.relaxation(layer) : nullptr;
    const std::uint32_t terms = apply_everywhere(
        forward, linear, sums, [x, live, share](std::uint32_t first, std::uint32_t last, auto add) {
          for_each_bit(live, first, last, [&](std::uint32_t i) {
            // The radius is a few roundings short, relative to itself: `sum_error` makes that up.
            const T center = x[i].middle();
            const T radius = max(x.upper[i] - center, center - x.lower[i]);
            const T magnitude = max(-x.lower[i], x.upper[i]);
            add(i, {0, center, radius + share * magnitude, magnitude});
          });
        });

    Enclose<T> job{};
    job.sum_error = up(sum_error(terms) + 4 * kUnit<T>);
    job.on_shift = whole_error;
    job.underflow = forward.underflow(layer);
    if (forward.relaxes()) {
      const std::uint32_t k =
          linear.counts_zeros != 0 ? rounding.terms : min(terms, rounding.terms);
      const T on_sums = forward.execution_error(k + rounding.roundings);
      const T on_terms = forward.execution_error(rounding.roundings, rounding.stored);
      job.on_value = on_sums / 2;
      job.on_magnitude = up(job.on_value + on_terms);
      job.on_shift = up(on_sums + on_terms);
      job.backward_error =
          Combiner<T>::error(plan, input, linear.geometry.taps() * linear.geometry.group_outputs());
    }
    job.shift = plan.at<float>(linear.bias.shift_at);
    job.shift_magnitude = plan.at<float>(linear.bias.shift_magnitude_at);
    for (std::uint32_t first = 0; first < layer.size; first += linear.bias.period) {
      job.center_to_lower = y.lower + first;
      job.spread_to_upper = y.upper + first;
      job.magnitude_to_slack = forward.relaxes() ? sums.magnitude + first : nullptr;
      job.count = min(linear.bias.period, layer.size - first);
      forward.kernels().enclose(job);
    }
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    const Plan plan = pass.plan();
    const auto& linear = plan.parameters<LinearParameters>(layer);
    pass.kernels().substitute_affine(
        pass.tile(layer), {nullptr, plan.at<float>(linear.bias.shift_at), linear.bias.period,
                           pass.forward().relaxation(layer)});

    const Geometry geometry = linear.geometry;
    const std::uint32_t inputs = geometry.group_inputs();
    const std::uint32_t outputs = geometry.group_outputs();
    const std::uint32_t* active = pass.active(layer);
    const auto* weights = plan.at<Weight>(linear.weights_at);
    Combiner<T, Weight> combiner(pass, layer, plan.input(layer), inputs, geometry.output_channels,
                                 1);
    const auto substitute_at = [&](Position at) {
      const std::uint32_t position = (at.image * geometry.y.input + at.y) * geometry.x.input + at.x;
      for (std::uint32_t group = 0; group < geometry.groups; ++group) {
        combiner.begin(position * geometry.input_channels + group * inputs,
                       weights + group * outputs);
        for_each_reader(geometry, at, [&](std::uint32_t reader, std::uint32_t tap) {
          const std::uint32_t first = reader * geometry.output_channels + group * outputs;
          combiner.add_all(active, first, first + outputs, tap * inputs * geometry.output_channels);
        });
        combiner.flush();
      }
    };

    const Window window(geometry, active, layer.size);
    const Interval<std::int32_t> rows = receptive_field(geometry.y, window.y);
    const Interval<std::int32_t> columns = receptive_field(geometry.x, window.x);
    for (std::uint32_t image = window.images.lower; image <= window.images.upper; ++image) {
      for (std::int32_t y = rows.lower; y <= rows.upper; ++y) {
        for (std::int32_t x = columns.lower; x <= columns.upper; ++x) {
          substitute_at({image, static_cast<std::uint32_t>(y), static_cast<std::uint32_t>(x)});
        }
      }
    }
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Linear, LinearRules<float>)
ONNXVERIFY_DEFINE_RULES(LinearInt8, LinearRules<std::int8_t>)

}  // namespace onnxverify::core
