// Dense layers and convolutions: y = W x + b, with the scales and shifts that follow folded in.
//
// Let abs(x) <= m, S = abs(W) m, and B the magnitude of the chain's constant terms. An execution
// has k terms, each wrong by g(c) before it is summed. Every partial sum lies between minus the
// total of the negative terms and the total of the positive ones; those two add up to at most S and
// differ by W x. So in any order the error is at most g(k + c) * ((S + abs(W x)) / 2 + B) + g(c) *
// (S + B). The backward product A W is wrong on any such x by at most g(its depth) * abs(A) S.
#include "core/primitives/combiner.h"
#include "core/primitives/linear_sums.h"
#include "core/primitives/primitives.h"
#include "core/primitives/window.h"

namespace onnxverify::core {
namespace {

/// Turns sums into bounds and slack, a run of positions at a time. Dead inputs are no terms, so a
/// run is charged for the longest sum that it really has. With the portable kernels each
/// position is a run, so that no bound depends on how a Plan repeats its biases.
template <class T>
class Encloser {
 public:
  Encloser(const Forward<T>& forward, const Layer& layer)
      : forward_(forward),
        layer_(layer),
        linear_(forward.plan().template parameters<LinearParameters>(layer)) {
    job_.peak = job_.on_value = job_.on_magnitude = 0;
    job_.on_shift = forward.execution_error(
        layer.rounding.terms + linear_.joined_terms + layer.rounding.roundings,
        layer.rounding.stored);
    job_.underflow = forward.underflow(layer);
    job_.backward_error =
        Combiner<T>::error(forward.plan(), forward.plan().input(layer),
                           kConvolves ? readers_of(linear_.geometry) : layer.size);
  }

  /// Without relaxations S is not summed apart: its share, g(k + c) S, rides in the radius.
  [[nodiscard]] T share_of_radius() const {
    return forward_.relaxes() ? 0 : up(job_.on_shift + sum_error(terms_of(linear_.geometry)));
  }

  /// For the next `positions`, whose sums had at most `terms` terms.
  void finish(std::uint32_t positions, std::uint32_t terms) {
    constexpr std::uint32_t kProductsInRun = 4096;
    terms_ = max(terms, terms_);
    waiting_ += positions * linear_.geometry.output_channels;
    const bool by_position = forward_.kernels().lane_multiple == 1 && !forward_.has_tuned_kernels();
    if (!kConvolves || by_position || waiting_ >= kProductsInRun / (terms_ + 1) ||
        in_period_ + waiting_ >= linear_.bias.period || first_ + waiting_ == layer_.size) {
      price_run();
      do {
        enclose_to_period();
      } while (kConvolves && waiting_ != 0);
      terms_ = 0;
    }
  }

  [[nodiscard]] T peak() const { return job_.peak; }

 private:
  [[nodiscard]] T sum_error(std::uint32_t terms) const {
    const std::uint32_t chunk = forward_.plan().header().chunk;
    return growth<T>(min(terms, chunk) + terms / chunk + 1);
  }

  void price_run() {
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
    }
  }

  void enclose_to_period() {
    job_.count = kConvolves ? min(waiting_, linear_.bias.period - in_period_) : waiting_;
    job_.magnitude_to_slack = forward_.relaxes() ? forward_.relaxation(layer_) + first_ : nullptr;
    job_.center_to_lower = forward_.bounds(layer_).lower + first_;
    job_.spread_to_upper = forward_.bounds(layer_).upper + first_;
    job_.shift = forward_.plan().template at<float>(linear_.bias.shift_at) + in_period_;
    job_.shift_magnitude =
        forward_.plan().template at<float>(linear_.bias.shift_magnitude_at) + in_period_;
    job_.peak = forward_.kernels().enclose(job_);
    first_ += job_.count;
    in_period_ = in_period_ + job_.count == linear_.bias.period ? 0 : in_period_ + job_.count;
    waiting_ -= job_.count;
  }

  const Forward<T>& forward_;
  const Layer& layer_;
  const LinearParameters& linear_;
  /// Filled in field by field, so that firmware for intervals links no memset.
  Enclose<T> job_;
  std::uint32_t first_ = 0;
  std::uint32_t waiting_ = 0;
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

/// Gives one input position its coefficients.
template <class T, class Weight>
ONNXVERIFY_FLAT void substitute_at(const Geometry& geometry, Position at,
                                   const std::uint32_t* active, const Weight* weights,
                                   Combiner<T, Weight>& combiner) {
  const std::uint32_t inputs = geometry.group_inputs();
  const std::uint32_t outputs = geometry.group_outputs();
  const std::uint32_t position = (at.image * geometry.y.input + at.y) * geometry.x.input + at.x;
  if (!kOnDevice && inputs == 1 && outputs == 1) {
    substitute_depthwise(geometry, at, position, active, weights, combiner);
    return;
  }
  const std::uint32_t channels = geometry.output_channels;
  for (std::uint32_t group = 0; group < geometry.groups; ++group) {
    combiner.begin(position * geometry.input_channels + group * inputs, weights + group * outputs);
    for_each_reader(geometry, at, [&](std::uint32_t reader, std::uint32_t tap) {
      const std::uint32_t first = reader * channels + group * outputs;
      combiner.add_all(active, first, first + outputs, tap * inputs * channels);
    });
    combiner.flush();
  }
}

/// And every position that an active neuron reads.
template <class T, class Weight>
void substitute_window(const Geometry& geometry, const std::uint32_t* active, std::uint32_t size,
                       const Weight* weights, Combiner<T, Weight>& combiner) {
  const Window window(geometry, active, size);
  const Interval<std::int32_t> rows = receptive_field(geometry.y, window.y);
  const Interval<std::int32_t> columns = receptive_field(geometry.x, window.x);
  for (std::uint32_t image = window.images.lower; image <= window.images.upper; ++image) {
    for (std::int32_t y = rows.lower; y <= rows.upper; ++y) {
      for (std::int32_t x = columns.lower; x <= columns.upper; ++x) {
        substitute_at(geometry,
                      {image, static_cast<std::uint32_t>(y), static_cast<std::uint32_t>(x)}, active,
                      weights, combiner);
      }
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
    apply_everywhere(workspace, linear, sums, ValueLister{x},
                     [](std::uint32_t /*positions*/, std::uint32_t /*terms*/) {});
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
  ONNXVERIFY_OWN_FRAME static Fault bound(Forward<T>& forward, const Layer& layer) {
    const Plan plan = forward.plan();
    const auto& linear = plan.parameters<LinearParameters>(layer);
    const BoundArrays<T> x = forward.input_bounds(layer);
    const std::uint32_t* live = forward.live(plan.input(layer));
    Encloser<T> encloser(forward, layer);
    Apply<T, Weight> sums;
    sums.center = forward.bounds(layer).lower;
    sums.spread = forward.bounds(layer).upper;
    sums.magnitude = forward.relaxes() ? forward.relaxation(layer) : nullptr;
    const auto finish = [&](std::uint32_t positions, std::uint32_t terms) {
      encloser.finish(positions, terms);
    };
    const T share = encloser.share_of_radius();
    if (forward.has_tuned_kernels()) {
      apply_everywhere(forward, linear, sums, KernelLister<T>{forward, x, share}, finish);
    } else {
      apply_everywhere(forward, linear, sums, BoundLister<T>{x, live, share}, finish);
    }
    forward.note_linear_peak(encloser.peak());
    return Fault::None;
  }

  template <class T>
  ONNXVERIFY_OWN_FRAME static void substitute(Backward<T>& pass, const Layer& layer) {
    const Plan plan = pass.plan();
    const auto& linear = plan.parameters<LinearParameters>(layer);
    pass.kernels().substitute_affine(
        pass.tile(layer), {nullptr, plan.at<float>(linear.bias.shift_at), linear.bias.period,
                           pass.forward().relaxation(layer)});

    const Geometry& geometry = linear.geometry;
    const auto* weights = plan.at<Weight>(linear.weights_at);
    if constexpr (!kOnDevice && std::is_same_v<Weight, float>) {
      if (const Layer& input = plan.input(layer); pass.kernels().sweeps(geometry)) {
        pass.kernels().sweep({&geometry, weights, Window(geometry, pass.active(layer), layer.size),
                              false, pass.coefficients(layer), pass.active(layer),
                              pass.coefficients(input), pass.forward().live(input),
                              pass.active(input), pass.lanes(), plan.header().chunk});
        return;
      }
    }
    Combiner<T, Weight> combiner(pass, layer, plan.input(layer),
                                 kConvolves ? geometry.group_inputs() : geometry.input_channels,
                                 geometry.output_channels, 1);
    if constexpr (kConvolves) {
      substitute_window(geometry, pass.active(layer), layer.size, weights, combiner);
    } else {
      combiner.begin(0, weights);
      combiner.add_all(pass.active(layer), 0, layer.size, 0);
      combiner.flush();
    }
  }
};

}  // namespace

ONNXVERIFY_DEFINE_RULES(Linear, LinearRules<float>)
ONNXVERIFY_DEFINE_RULES(LinearInt8, LinearRules<std::int8_t>)

}  // namespace onnxverify::core
