#include "plan/chains.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/primitives/softmax.h"
#include "plan/directed.h"

namespace onnxverify::plan {
namespace {

using core::Primitive;

constexpr double kLargest = std::numeric_limits<float>::max();
/// 64 times what one operation can lose to underflow, flushed or not.
constexpr double kUnderflow = 0x1p-120;
/// A sum this long has no error bound in float32, so counts stop here.
constexpr std::uint32_t kEndlessSum = 1U << 22U;

/// What lies before a tensor in its chain.
struct Upstream {
  /// Terms of the sum that made it, which something added later may join.
  std::uint32_t terms = 0;
  /// Of the scales and shifts since the last linear layer, which may move into the next.
  std::uint32_t roundings = 0;
  double shift = 0;
  double scale_gain = 1;
  bool scaled = false;
  /// The gain of the last linear layer, with the scales before it.
  double linear_gain = 1;

  void include(const Upstream& other) {
    terms = std::max(terms, other.terms);
    roundings = std::max(roundings, other.roundings);
    shift = std::max(shift, other.shift);
    scale_gain = std::max(scale_gain, other.scale_gain);
    scaled = scaled || other.scaled;
    linear_gain = std::max(linear_gain, other.linear_gain);
  }
};

/// What lies after a tensor in its chain.
struct Downstream {
  std::uint32_t roundings = 0;
  /// The tensors that may be joined into one sum with it, itself included.
  double addends = 1;
  /// The largest value that the scales and shifts after it cannot take to an overflow.
  double near_room = kLargest;
  /// The same, on through the next linear layer and the scales after that.
  double far_room = kLargest;

  [[nodiscard]] double near() const { return near_room / addends; }
  [[nodiscard]] double far() const { return std::min(near_room, far_room) / addends; }

  void include(const Downstream& other) {
    roundings = std::max(roundings, other.roundings);
    addends = std::max(addends, other.addends);
    near_room = std::min(near_room, other.near_room);
    far_room = std::min(far_room, other.far_room);
  }
};

/// A layer that sums: its terms, and the most that any part of the sum multiplies its input by.
struct Summing {
  std::uint32_t terms = 0;
  double gain = 1;
};

Summing summing_of_linear(const graph::Linear& linear, std::vector<double>& sums) {
  const std::size_t channels = linear.geometry.output_channels;
  std::vector<std::uint32_t> counts(channels);
  sums.assign(channels, 0);
  const std::vector<float>& weights = *linear.weights;
  for (std::size_t first = 0; first < weights.size(); first += channels) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      sums[channel] += std::abs(weights[first + channel]);
      counts[channel] += weights[first + channel] != 0 ? 1 : 0;
    }
  }
  return {std::ranges::max(counts), linear.geometry.terms() + largest_magnitude(sums)};
}

/// The input magnitude up to which a sum and its scales stay within `room`, rounding included.
double room_before(const Step& step, const Summing& sum, double room) {
  if (step.primitive == Primitive::Product) {
    return std::sqrt(std::max(room, 0.0) / (2.0 * sum.terms));
  }
  const double margin = sum.terms > 0 ? 2 : 1 + step.affine.roundings * 0x1p-22;
  return (room / (margin * step.affine.gain) - step.affine.raw_shift) / sum.gain;
}

class Pricer {
 public:
  explicit Pricer(const std::vector<Step>& steps)
      : steps_(steps),
        prices_(steps.size()),
        sums_(steps.size()),
        up_(steps.size()),
        down_(steps.size()) {}

  std::vector<Price> run() {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      sums_[i] = summing_of(i);
      up_[i] = upstream_of(i);
    }
    for (std::size_t i = steps_.size(); i-- > 0;) {
      for (std::size_t place = 0; place < steps_[i].inputs.size(); ++place) {
        down_[steps_[i].inputs[place]].include(downstream_through(i, place));
      }
      price(i);
    }
    return std::move(prices_);
  }

 private:
  [[nodiscard]] bool sums(std::size_t i) const {
    return steps_[i].is_linear() || sums_[i].terms > 0;
  }
  [[nodiscard]] bool moves(std::size_t i) const {
    return steps_[i].is_movement() || (steps_[i].primitive == Primitive::Sum && !sums(i));
  }

  Summing summing_of(std::size_t i) {
    const Step& step = steps_[i];
    if (step.is_linear()) {
      return summing_of_linear(step.as<graph::Linear>(), prices_[i].weight_sums);
    }
    if (step.primitive == Primitive::Product) {
      const std::uint32_t depth = step.as<graph::Product>().shape.depth;
      return {depth, static_cast<double>(depth)};
    }
    const std::uint32_t width = step.primitive == Primitive::Sum ? index_map(step).second : 1;
    return width > 1 ? Summing{width, static_cast<double>(width)} : Summing{};
  }

  [[nodiscard]] Upstream before(std::size_t i) const {
    Upstream all;
    for (const std::uint32_t input : steps_[i].inputs) {
      all.include(up_[input]);
    }
    return all;
  }

  [[nodiscard]] Upstream upstream_of(std::size_t i) const {
    const Step& step = steps_[i];
    const Affine& affine = step.affine;
    const Upstream in = before(i);
    Upstream out;
    if (moves(i)) {
      out = in;
    } else if (step.primitive == Primitive::ScaleShift) {
      out = in;
      out.shift *= in.shift > 0 ? largest_magnitude(affine.scale) : 0;
    } else if (sums(i)) {
      out.terms = sums_[i].terms;
      out.linear_gain = sums_[i].gain * in.scale_gain;
    } else if (step.primitive == Primitive::Add && step.readers.size() == 1) {
      out.terms = std::min(addend_terms(i, 0) + addend_terms(i, 1), kEndlessSum);
      out.linear_gain = in.linear_gain;
    } else if (step.primitive == Primitive::Normalize) {
      // x * g - mean * g is a sum, which the bias may join.
      out.terms = 2;
    }
    out.terms = affine.shifts ? std::max(out.terms, 1U) + affine.roundings : out.terms;
    out.roundings += affine.roundings;
    out.shift += largest_magnitude(affine.shift_magnitude);
    out.scale_gain *= affine.gain;
    out.scaled = out.scaled || affine.scales || affine.shifts;
    return out;
  }

  /// The terms that one input of an Add brings to a joined sum.
  [[nodiscard]] std::uint32_t addend_terms(std::size_t i, std::size_t place) const {
    return std::max(up_[steps_[i].inputs[place]].terms, 1U);
  }

  /// Whether an input of an Add is a Linear layer that nothing else reads. Its own allowance is
  /// then that of the whole joined sum, which is sharper than one on its magnitude.
  [[nodiscard]] bool pays_for_join(std::size_t i, std::size_t place) const {
    const Step& input = steps_[steps_[i].inputs[place]];
    return input.is_linear() && input.readers.size() == 1;
  }

  /// What lies after one input of step i, by way of it.
  [[nodiscard]] Downstream downstream_through(std::size_t i, std::size_t place) const {
    const Step& step = steps_[i];
    Downstream out;
    if (moves(i)) {
      out = down_[i];
    } else if (step.primitive == Primitive::ScaleShift) {
      out.roundings = down_[i].roundings + step.affine.roundings;
      out.near_room = room_before(step, sums_[i], down_[i].near());
      out.far_room = room_before(step, sums_[i], down_[i].far());
    } else if (sums(i)) {
      out.far_room = room_before(step, sums_[i], down_[i].near());
    } else if (step.primitive == Primitive::Add) {
      out = step.readers.size() == 1 ? down_[i] : Downstream{};
      // Two sums may be joined term by term, and then each rounds once for every term of the other.
      const bool opens = steps_[step.inputs[place]].readers.size() == 1;
      const std::uint32_t joined = addend_terms(i, 1 - place);
      out.roundings =
          std::min(out.roundings + (opens && !pays_for_join(i, place) ? joined : 1), kEndlessSum);
      out.addends += joined == 1 ? 1 : joined + 1;
    }
    return out;
  }

  [[nodiscard]] double input_limit(std::size_t i) const {
    const Step& step = steps_[i];
    switch (step.primitive) {
      case Primitive::Product:
        return before(i).scaled ? room_before(step, sums_[i], down_[i].near()) : down_[i].near();
      case Primitive::Add:
        return before(i).terms > 0 || (down_[i].roundings > 0 && step.readers.size() == 1)
                   ? std::min(downstream_through(i, 0).near(), downstream_through(i, 1).near())
                   : kLargest;
      case Primitive::Softmax:
        return core::kHugeScore;
      case Primitive::Normalize:
        return std::min(std::sqrt(kLargest / (8.0 * step.as<graph::Normalize>().width)),
                        down_[i].far() * 0x1p-32);
      default:
        return sums(i) || step.primitive == Primitive::ScaleShift
                   ? room_before(step, sums_[i], down_[i].far())
                   : kLargest;
    }
  }

  [[nodiscard]] std::uint32_t own_roundings(std::size_t i) const {
    const Step& step = steps_[i];
    switch (step.primitive) {
      case Primitive::Product:
        return 1 + step.as<graph::Product>().roundings;
      case Primitive::ScaleShift:
      case Primitive::Sum:
        return step.affine.roundings;
      case Primitive::Softmax:
        // Each of several penalties rounds, and so does their total as it is stored.
        return 8;
      default:
        return 1 + step.affine.roundings;
    }
  }

  void price(std::size_t i) {
    const Step& step = steps_[i];
    const Upstream in = before(i);
    const bool folds = sums(i) || step.primitive == Primitive::ScaleShift;
    core::Rounding& rounding = prices_[i].rounding;
    rounding.terms = sums(i) ? sums_[i].terms : in.terms;
    if (step.primitive == Primitive::Add) {
      rounding.terms = pays_for_join(i, 1) ? 0 : up_[step.inputs[0]].terms;
      prices_[i].second_terms = pays_for_join(i, 0) ? 0 : up_[step.inputs[1]].terms;
      for (std::size_t place = 0; place < 2; ++place) {
        if (pays_for_join(i, place)) {
          prices_[step.inputs[place]].joined_terms = addend_terms(i, 1 - place);
        }
      }
    }
    // Rounding a folded constant to float32 is one step, and its errors in double are far below
    // one.
    rounding.stored = step.affine.exact ? 0 : 2;
    // The scales before count twice: folded in here, and as another reader's copy has met them.
    const std::uint32_t upstream =
        folds ? 2 * in.roundings * static_cast<std::uint32_t>(step.inputs.size()) : 0;
    rounding.roundings = own_roundings(i) + rounding.stored + upstream + down_[i].roundings;
    // Below 1, a product of the constants alone may overflow.
    const double limit = input_limit(i);
    rounding.input_limit = limit >= kLargest ? static_cast<float>(kLargest)
                           : limit >= 1      ? float_below(limit)
                                             : -1;
    const double operations = 1.0 + rounding.terms + rounding.roundings;
    const double gain = sums_[i].gain * step.affine.gain * in.linear_gain *
                        std::pow(in.scale_gain, step.primitive == Primitive::Product ? 2 : 1);
    rounding.underflow = float_above(std::max(
        kUnderflow * operations * gain * (1 + in.shift + step.affine.raw_shift), 0x1p-100));
    // Folded, a shift h leaves terms larger by h, and makes a constant that is summed and then
    // added.
    prices_[i].hidden_shift = folds ? 3 * up_[step.inputs.front()].shift : 0;
    prices_[i].second_hidden_shift = folds ? 3 * up_[step.inputs.back()].shift : 0;
    prices_[i].sum_limit = float_below(down_[i].far() / 2);
  }

  const std::vector<Step>& steps_;
  std::vector<Price> prices_;
  std::vector<Summing> sums_;
  std::vector<Upstream> up_;
  std::vector<Downstream> down_;
};

}  // namespace

std::vector<Price> price_chains(const std::vector<Step>& steps) {
  return Pricer(steps).run();
}

}  // namespace onnxverify::plan
