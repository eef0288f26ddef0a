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

/// In a build without convolutions the loops over positions, taps and groups fold away.
ONNXVERIFY_INLINE Geometry geometry_of(const LinearParameters& linear) {
  if constexpr (is_linked(Feature::Convolution)) {
    return linear.geometry;
  }
  Geometry dense;
  dense.input_channels = linear.geometry.input_channels;
  dense.output_channels = linear.geometry.output_channels;
  return dense;
}

/// The terms of one Apply, as they are listed. The weights of input i begin at base + i * stride.
template <class T>
struct TermList {
  ApplyTerm<T>* next;
  const ApplyTerm<T>* full;
  std::uint32_t base;
  std::uint32_t stride;
};

/// A lister adds the inputs of [first, last) that matter, and returns where it stopped: at `last`,
/// or where the list became full.
struct ValueLister {
  const float* x;

  std::uint32_t operator()(TermList<float>& list, std::uint32_t first, std::uint32_t last) const {
    ApplyTerm<float>* next = list.next;
    for (; first < last && next != list.full; ++first) {
      if (x[first] != 0) {
        *next++ = {list.base + first * list.stride, x[first], 0, 0};
      }
    }
    list.next = next;
    return first;
  }
};

template <class T>
struct BoundLister {
  BoundArrays<T> x;
  const std::uint32_t* live;
  T share;

  ONNXVERIFY_OWN_FRAME std::uint32_t operator()(TermList<T>& shared, std::uint32_t first,
                                                std::uint32_t last) const {
    const auto [bounds, bits, on_magnitude] = *this;
    TermList<T> list = shared;
    for (std::uint32_t word = first / kWordBits; word * kWordBits < last; ++word) {
      for (std::uint32_t rest = word_within(bits, word, first, last); rest != 0; rest &= rest - 1) {
        const std::uint32_t i = word * kWordBits + lowest_bit(rest);
        const T lower = bounds.lower[i];
        const T upper = bounds.upper[i];
        // The radius is a few roundings short, relative to itself: `sum_error` makes that up.
        const T center = Interval<T>{lower, upper}.middle();
        const T radius = max(upper - center, center - lower);
        const T magnitude = max(-lower, upper);
        *list.next++ = {list.base + i * list.stride, center, radius + on_magnitude * magnitude,
                        magnitude};
        if (list.next == list.full) {
          shared.next = list.next;
          return i + 1;
        }
      }
    }
    shared.next = list.next;
    return last;
  }
};

/// Runs Apply for every output, into the arrays of `job`. After each position it calls `finish`
/// with the most terms that a sum had there.
template <class T, class Weight, class Lister, class Finish>
void apply_everywhere(const Forward<T>& forward, const LinearParameters& linear,
                      Apply<T, Weight>& job, const Lister& lister, Finish finish) {
  const Geometry geometry = geometry_of(linear);
  const std::uint32_t inputs = geometry.group_inputs();
  const bool joins = geometry.groups == 1 && geometry.x.dilation == 1;
  const Weight* const weights = forward.plan().template at<Weight>(linear.weights_at);
  ApplyTerm<T>* const terms = forward.terms();
  TermList<T> list = {terms, terms + forward.plan().header().chunk, 0, geometry.output_channels};
  job.terms = terms;
  job.outputs = geometry.group_outputs();
  for_each_output(geometry, [&](Position output, std::uint32_t /*position*/) {
    std::uint32_t most = 0;
    for (std::uint32_t group = 0; group < geometry.groups; ++group) {
      job.weights = weights + group * job.outputs;
      std::uint32_t done = 0;
      const auto flush = [&]() __attribute__((always_inline)) {
        job.count = static_cast<std::uint32_t>(list.next - terms);
        job.accumulates = done != 0;
        run(forward.kernels(), job);
        done += job.count;
        list.next = terms;
      };
      for_each_source_run(geometry, output, joins,
                          [&](std::uint32_t source, std::uint32_t tap, std::uint32_t count) {
                            std::uint32_t first = source * geometry.input_channels + group * inputs;
                            list.base = (tap * inputs - first) * list.stride;
                            for (const std::uint32_t last = first + count * inputs; first < last;) {
                              first = lister(list, first, last);
                              if (list.next == list.full) {
                                flush();
                              }
                            }
                          });
      if (list.next != terms || done == 0) {
        flush();
      }
      most = max(most, done);
      job.center += job.outputs;
      job.spread += job.spread != nullptr ? job.outputs : 0;
      job.magnitude += job.magnitude != nullptr ? job.outputs : 0;
    }
    finish(most);
  });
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

/// Turns sums into bounds and slack, a run of positions at a time. Dead inputs are no terms, so a
/// run is charged for the longest sum that it really has. Only vectors gain from long runs; without
/// them each position is a run, so that no bound depends on how a Plan repeats its biases.
template <class T>
class Encloser {
 public:
  Encloser(const Forward<T>& forward, const Layer& layer)
      : forward_(forward),
        layer_(layer),
        linear_(forward.plan().template parameters<LinearParameters>(layer)) {
    job_.on_shift = forward.execution_error(
        layer.rounding.terms + linear_.joined_terms + layer.rounding.roundings,
        layer.rounding.stored);
    job_.underflow = forward.underflow(layer);
    job_.backward_error = Combiner<T>::error(forward.plan(), forward.plan().input(layer),
                                             readers_of(geometry_of(linear_)));
  }

  /// Without relaxations S is not summed apart: its share, g(k + c) S, rides in the radius.
  [[nodiscard]] T share_of_radius() const {
    return forward_.relaxes() ? 0 : up(job_.on_shift + sum_error(geometry_of(linear_).terms()));
  }

  void finish_position(std::uint32_t terms) {
    constexpr std::uint32_t kProductsInRun = 4096;
    terms_ = max(terms, terms_);
    job_.count += linear_.geometry.output_channels;
    if (kOnDevice || forward_.kernels().lane_multiple == 1 ||
        job_.count >= kProductsInRun / (terms_ + 1) ||
        in_period_ + job_.count == linear_.bias.period || first_ + job_.count == layer_.size) {
      enclose_run();
    }
  }

 private:
  [[nodiscard]] T sum_error(std::uint32_t terms) const {
    const std::uint32_t chunk = forward_.plan().header().chunk;
    return growth<T>(min(terms, chunk) + terms / chunk + 1);
  }

  void enclose_run() {
    const Rounding& rounding = layer_.rounding;
    job_.sum_error = up(sum_error(terms_) + 4 * kUnit<T>);
    if (forward_.relaxes()) {
      const std::uint32_t k =
          linear_.counts_zeros != 0 ? rounding.terms : min(terms_, rounding.terms);
      const T on_sums = forward_.execution_error(k + linear_.joined_terms + rounding.roundings);
      const T on_terms = forward_.execution_error(rounding.roundings, rounding.stored);
      job_.on_value = on_sums / 2;
      job_.on_magnitude = up(job_.on_value + on_terms);
      job_.on_shift = up(on_sums + on_terms);
      job_.magnitude_to_slack = forward_.relaxation(layer_) + first_;
    }
    job_.center_to_lower = forward_.bounds(layer_).lower + first_;
    job_.spread_to_upper = forward_.bounds(layer_).upper + first_;
    job_.shift = forward_.plan().template at<float>(linear_.bias.shift_at) + in_period_;
    job_.shift_magnitude =
        forward_.plan().template at<float>(linear_.bias.shift_magnitude_at) + in_period_;
    forward_.kernels().enclose(job_);
    first_ += job_.count;
    in_period_ = in_period_ + job_.count == linear_.bias.period ? 0 : in_period_ + job_.count;
    job_.count = terms_ = 0;
  }

  const Forward<T>& forward_;
  const Layer& layer_;
  const LinearParameters& linear_;
  Enclose<T> job_{};
  std::uint32_t first_ = 0;
  std::uint32_t in_period_ = 0;
  std::uint32_t terms_ = 0;
};

/// One input position of a convolution with a group for each channel. Rows keep to their channels
/// here, so the few that any reader has are found first, a word at a time.
template <class T, class Weight>
void substitute_depthwise(const Geometry& geometry, Position at, std::uint32_t position,
                          const std::uint32_t* active, const Weight* weights,
                          Combiner<T, Weight>& combiner) {
  const std::uint32_t channels = geometry.groups;
  for (std::uint32_t first = 0; first < channels; first += kWordBits) {
    const std::uint32_t count = min(channels - first, kWordBits);
    std::uint32_t read = 0;
    for_each_reader(geometry, at, [&](std::uint32_t reader, std::uint32_t /*tap*/) {
      read |= bits_from(active, reader * channels + first, count);
    });
    for (read &= bits_from(combiner.live(), position * channels + first, count); read != 0;
         read &= read - 1) {
      const std::uint32_t channel = first + lowest_bit(read);
      combiner.begin(position * channels + channel, weights + channel);
      for_each_reader(geometry, at, [&](std::uint32_t reader, std::uint32_t tap) {
        if (test_bit(active, reader * channels + channel)) {
          combiner.add(reader * channels + channel, tap * channels);
        }
      });
      combiner.flush();
    }
  }
}

template <class Weight>
struct LinearRules {
  static void evaluate(const Forward<float>& workspace, const Layer& layer) {
    const auto& linear = workspace.plan().parameters<LinearParameters>(layer);
    const float* x = workspace.input_bounds(layer).lower;
    Apply<float, Weight> sums{};
    sums.center = workspace.bounds(layer).lower;
    apply_everywhere(workspace, linear, sums, ValueLister{x}, [](std::uint32_t /*terms*/) {});
    float* y = workspace.bounds(layer).lower;
    const auto* bias = workspace.plan().at<float>(linear.bias.shift_at);
    for (std::uint32_t first = 0; first < layer.size; first += linear.bias.period) {
      for (std::uint32_t j = 0, count = min(linear.bias.period, layer.size - first); j < count;
           ++j) {
        y[first + j] += bias[j];
      }
    }
  }

  template <class T>
  static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Plan plan = forward.plan();
    const auto& linear = plan.parameters<LinearParameters>(layer);
    const BoundArrays<T> x = forward.input_bounds(layer);
    const std::uint32_t* live = forward.live(plan.input(layer));
    Encloser<T> encloser(forward, layer);
    Apply<T, Weight> sums{};
    sums.center = forward.bounds(layer).lower;
    sums.spread = forward.bounds(layer).upper;
    sums.magnitude = forward.relaxes() ? forward.relaxation(layer) : nullptr;
    apply_everywhere(forward, linear, sums, BoundLister<T>{x, live, encloser.share_of_radius()},
                     [&](std::uint32_t terms) { encloser.finish_position(terms); });
    return Fault::None;
  }

  template <class T>
  static void substitute(Backward<T>& pass, const Layer& layer) {
    const Plan plan = pass.plan();
    const auto& linear = plan.parameters<LinearParameters>(layer);
    pass.kernels().substitute_affine(
        pass.tile(layer), {nullptr, plan.at<float>(linear.bias.shift_at), linear.bias.period,
                           pass.forward().relaxation(layer)});

    const Geometry geometry = geometry_of(linear);
    const std::uint32_t inputs = geometry.group_inputs();
    const std::uint32_t outputs = geometry.group_outputs();
    const std::uint32_t* active = pass.active(layer);
    const auto* weights = plan.at<Weight>(linear.weights_at);
    Combiner<T, Weight> combiner(pass, layer, plan.input(layer), inputs, geometry.output_channels,
                                 1);
    const auto substitute_at = [&](Position at) {
      const std::uint32_t position = (at.image * geometry.y.input + at.y) * geometry.x.input + at.x;
      if (!kOnDevice && inputs == 1 && outputs == 1) {
        substitute_depthwise(geometry, at, position, active, weights, combiner);
        return;
      }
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

    if constexpr (!is_linked(Feature::Convolution)) {
      substitute_at({0, 0, 0});
      return;
    }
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
