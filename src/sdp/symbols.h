// A network's values in terms of symbols, which are unknowns in [-1, 1], and of products.
//
// There is a symbol for each input that varies, for what each unstable activation adds to a line,
// and two for each group of a normalization. There is a product for each normalized neuron: how far
// its group's gain is off its centre, times the neuron's deviation. The real function gives each of
// them a value, and so does every execution, and all that is stated here holds for those values.
#pragma once

#include <cstdint>
#include <vector>

#include "core/rounding.h"
#include "sdp/matrix.h"

namespace onnxverify::sdp {

using Interval = core::Interval<double>;

/// Quantity i is within error[i] of center[i] + linear[i] . symbols + bilinear[i] . products. Each
/// error has kSlop times the magnitude of all those terms to spare, which pays for the rounding of
/// any linear combination of them.
struct Forms {
  Forms() = default;
  Forms(std::size_t count, std::size_t symbols, std::size_t products)
      : center(count), error(count), linear(count, symbols), bilinear(count, products) {}

  [[nodiscard]] std::size_t size() const { return center.size(); }

  std::vector<double> center;
  std::vector<double> error;
  Matrix linear;
  Matrix bilinear;
};

/// With x in `range`, the neuron is slope * x + a number in `intercept` + factor * its symbol. The
/// factor may be a rounding off.
struct ActivationSymbol {
  std::uint32_t neuron;
  Interval range;
  double slope;
  Interval intercept;
  double factor;
};

/// Those of one layer, whose symbols follow each other.
struct ActivationSymbols {
  std::uint32_t layer = 0;
  std::size_t first_symbol = 0;
  std::vector<ActivationSymbol> each;
};

/// An activation's symbol that is tied to u = its input - kink, which lies in `range`:
/// relu(u) = slope * u + middle + radius * the symbol.
struct Hinge {
  double kink;
  Interval range;
  double slope;
  double middle;
  double radius;
  /// The most that u is off the centre and linear part of its form.
  double bend;
};

/// Those of one layer, which have the first of its symbols, and the forms of their u.
struct Hinges {
  std::size_t first_symbol = 0;
  std::vector<Hinge> each;
  Forms inputs;
};

/// Where the deviations d of one group can lie, on every segment between two of their values.
struct Cone {
  /// 1 / sqrt(mean(d^2) + epsilon)
  Interval gain;
  /// At least the tangent of the angle between d and the group's part of Normalization::axis.
  double tangent;
};

/// In each group d = axis * along + across, and the output is
/// central gain * across + axis * cosine + the neuron's product, where cosine = gain * along.
struct Normalization {
  struct Group {
    Cone cone;
    Interval variance;
    double central_gain;
    /// The cosine is its middle + its radius * the group's first symbol.
    double cosine_middle;
    double cosine_radius;
    /// At least the magnitude of `along`.
    double along;
    /// The cosine's symbol is at least top - steepness * |across . symbols|^2, over the group.
    double top;
    double steepness;
  };

  std::uint32_t layer = 0;
  std::uint32_t width = 0;
  /// Each group has two in a row: for its cosine, and for what its gain adds to a line in `along`.
  std::size_t first_symbol = 0;
  std::size_t first_product = 0;
  std::vector<Group> groups;
  /// In each group its mean square is 1 and, if the layer centres, its mean is 0, within kSlop.
  std::vector<double> axis;
  /// A row for each group. Times the symbols, it is exactly the gain less the central gain.
  Matrix gains;
  /// A row for each neuron: the linear part of `across`.
  Matrix across;
  /// The most that a neuron's product is off (gains . symbols) (across . symbols). It has kSlop
  /// times the product of those rows' magnitudes to spare.
  std::vector<double> excess;
};

struct Symbols {
  std::size_t count = 0;
  /// Of each product.
  std::vector<double> product_magnitudes;
  std::vector<ActivationSymbols> activations;
  std::vector<Hinges> hinges;
  std::vector<Normalization> normalizations;

  /// The total magnitude of a form's terms, rounded to nearest.
  [[nodiscard]] double magnitude(const Forms& forms, std::size_t i) const;
  /// Gives a form's error the room to spare that it must have.
  void pad(Forms& forms, std::size_t i) const { forms.error[i] += 2 * kSlop * magnitude(forms, i); }
};

/// Adds a multiple of form j of `from` to form i of `to`, which is then still to be padded. It
/// holds too for a weight that is a few roundings off.
void add_form(Forms& to, std::size_t i, const Forms& from, std::size_t j, double weight);

/// One of some forms, times 1 or -1.
struct Choice {
  std::size_t row;
  double sign;
};

Forms select(const Forms& forms, std::span<const Choice> choices);

}  // namespace onnxverify::sdp
