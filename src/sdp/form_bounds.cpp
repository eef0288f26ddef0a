#include "sdp/form_bounds.h"

#include <algorithm>

#include "proof/team.h"
#include "sdp/cross_terms.h"
#include "sdp/squares.h"

namespace onnxverify::sdp {
namespace {

constexpr int kBendSteps = 6;
constexpr int kGroupSteps = 16;
constexpr int kBoundSteps = 24;
constexpr double kLeastCosineShare = 1.0 / 64;
constexpr std::size_t kMostCosineSquares = 512;

/// Calls `use(hinges, the place of its first cut)` for each layer that has symbols in the forms.
template <class Use>
void for_each_layer(const Symbols& symbols, const Forms& forms, Use use) {
  std::size_t first = 0;
  for (const Hinges& hinges : symbols.hinges) {
    if (hinges.first_symbol < forms.linear.columns()) {
      use(hinges, first);
      first += hinges.each.size();
    }
  }
}

/// Adds one layer's cuts to each form, but for their squares. A cut bounds
/// weight * (middle + radius * symbol), and its square is (root t)^2 - 2 root^2 vertex t + a
/// constant.
void add_cuts(const Algebra& algebra, const Hinges& hinges, std::span<const std::vector<Cut>> cuts,
              std::size_t first, Forms& forms) {
  const Forms& inputs = hinges.inputs;
  Matrix on_inputs(forms.size(), inputs.size());
  Matrix on_linear(forms.size(), inputs.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Hinge& hinge = hinges.each[k];
    const double reach = sum_of_magnitudes(inputs.linear[k]);
    for (std::size_t i = 0; i < forms.size(); ++i) {
      const Cut& cut = cuts[i][first + k];
      const double pull = cut.root * cut.root * cut.vertex;
      on_inputs[i][k] = cut.on_input;
      on_linear[i][k] = cut.on_input - 2 * pull;
      forms.linear[i][hinges.first_symbol + k] -= cut.weight * hinge.radius;
      const double constant = constant_of(cut, hinge, inputs.center[k]);
      forms.center[i] += constant + cut.on_input * inputs.center[k] + pull * cut.vertex -
                         cut.weight * hinge.middle;
      const double magnitude = std::abs(constant) + pull * cut.vertex + 2 * std::abs(pull) * reach +
                               std::abs(cut.weight) * (std::abs(hinge.middle) + hinge.radius);
      forms.error[i] += std::abs(cut.on_input) * inputs.error[k] + kSlop * magnitude;
    }
  }
  algebra.add_product(on_linear.view(), inputs.linear.view(), forms.linear.view());
  algebra.add_product(on_inputs.view(), inputs.bilinear.view(), forms.bilinear.view());
}

/// (factor * row . symbols)^2
struct Square {
  std::span<const double> row;
  double factor;
};

/// Where a form wants a cosine low, trades its symbol for the squares that could make it so. Those
/// are many, so it is only done for the groups that matter.
std::vector<Square> add_cosine_cuts(const Symbols& symbols, Forms& forms, std::size_t i) {
  const std::span<double> linear = forms.linear[i];
  const double worthwhile = kLeastCosineShare * sum_of_magnitudes(linear);
  std::vector<Square> squares;
  // The latest layers' cosines vary most.
  for (std::size_t place = symbols.normalizations.size(); place-- > 0;) {
    const Normalization& layer = symbols.normalizations[place];
    for (std::size_t g = 0; layer.first_symbol < linear.size() && g < layer.groups.size(); ++g) {
      const Normalization::Group& group = layer.groups[g];
      const double weight = -linear[layer.first_symbol + 2 * g];
      if (weight > worthwhile && squares.size() + layer.width <= kMostCosineSquares &&
          core::is_finite(group.top + group.steepness)) {
        linear[layer.first_symbol + 2 * g] = 0;
        forms.center[i] -= weight * group.top;
        forms.error[i] += kSlop * std::abs(weight * group.top);
        for (std::size_t k = g * layer.width; k < (g + 1) * layer.width; ++k) {
          squares.push_back({layer.across[k], std::sqrt(weight * group.steepness)});
        }
      }
    }
  }
  return squares;
}

/// At least a + b + c + d, of which only the first may be negative. The others may be rounded sums.
double total(double a, double b, double c, double d) {
  const double sum = core::up(a + (b + c + d) * (1 + kSlop));
  return core::is_finite(sum) ? sum : core::kInfinity<double>;
}

std::vector<double> bends_of(const Algebra& algebra, const Symbols& symbols, const Forms& forms) {
  const CrossTerms cross(algebra, symbols, forms);
  std::vector<double> bends;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    double most = 0;
    for (const double sign : {1, -1}) {
      Matrix squares(cross.count(), forms.linear.columns());
      cross.write(i, sign, squares, 0);
      most = std::max(most,
                      bound_squares(algebra, std::move(squares), FirstRow::IsSquared, kBendSteps));
    }
    bends.push_back(total(0, most, cross.excess(i), forms.error[i]));
  }
  return bends;
}

std::size_t groups_in(const Symbols& symbols) {
  std::size_t groups = 0;
  for (const Normalization& layer : symbols.normalizations) {
    groups += layer.groups.size();
  }
  return groups;
}

}  // namespace

std::vector<double> bound_with_cuts(const Algebra& algebra, const Symbols& symbols, Forms forms,
                                    std::span<const std::vector<Cut>> cuts) {
  for_each_layer(symbols, forms, [&](const Hinges& hinges, std::size_t first) {
    add_cuts(algebra, hinges, cuts, first, forms);
  });
  const CrossTerms cross(algebra, symbols, forms);
  std::vector<double> bounds;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    std::vector<Square> squares = add_cosine_cuts(symbols, forms, i);
    for_each_layer(symbols, forms, [&](const Hinges& hinges, std::size_t first) {
      for (std::size_t k = 0; k < hinges.each.size(); ++k) {
        if (const double root = cuts[i][first + k].root; root != 0) {
          squares.push_back({hinges.inputs.linear[k], root});
        }
      }
    });
    Matrix rows(1 + squares.size() + cross.count(), forms.linear.columns());
    std::ranges::copy(forms.linear[i], rows[0].begin());
    std::size_t row = 1;
    for (const Square& square : squares) {
      assign_scaled(rows[row++], square.row, square.factor);
    }
    cross.write(i, 1, rows, row);
    const double most = bound_squares(algebra, std::move(rows), FirstRow::IsLinear, kBoundSteps);
    bounds.push_back(total(forms.center[i], most, cross.excess(i), forms.error[i]));
  }
  return bounds;
}

Interval box_range(const Forms& forms, std::size_t i, double bend) {
  return Interval::point(forms.center[i])
      .widened(total(0, sum_of_magnitudes(forms.linear[i]), bend, 0));
}

double FormBounds::squares(const Forms& forms, std::size_t count) const {
  if (context_.must_stop()) {
    return core::kInfinity<double>;
  }
  Matrix rows(count, forms.linear.columns());
  for (std::size_t i = 0; i < count; ++i) {
    std::ranges::copy(forms.linear[i], rows[i].begin());
  }
  return bound_squares(algebra_, std::move(rows), FirstRow::IsSquared, kGroupSteps);
}

/// Each neuron's bend, the range of two forms, and the squares.
double FormBounds::work_of_a_group(std::size_t width) const {
  return static_cast<double>(width) * work_of_a_bend() + 4 * work_of_a_bound() +
         work_of_squares(width, symbols_.count, kGroupSteps);
}

double FormBounds::work_of_a_bend() const {
  return 2 * work_of_squares(groups_in(symbols_), symbols_.count, kBendSteps);
}

/// About half the hinges and a few groups' deviations get squares.
double FormBounds::work_of_a_bound() const {
  std::size_t squares = groups_in(symbols_);
  for (const Hinges& hinges : symbols_.hinges) {
    squares += hinges.each.size() / 2;
  }
  const std::size_t width =
      symbols_.normalizations.empty() ? 0 : symbols_.normalizations.back().width;
  squares += width > kMostCosineSquares ? 0 : std::min(2 * width, kMostCosineSquares);
  return work_of_squares(squares, symbols_.count, kBoundSteps);
}

/// No form's bound depends on the threads, since the batches do not.
template <class Bound>
std::vector<double> FormBounds::in_batches(const Forms& forms, std::span<const Choice> choices,
                                           Bound bound) const {
  constexpr std::size_t kBatch = 6;
  std::vector<double> bounds(choices.size(), core::kInfinity<double>);
  const auto bound_batch = [&](std::size_t item, unsigned /*worker*/) {
    const std::size_t first = item * kBatch;
    if (!context_.must_stop()) {
      const auto batch = choices.subspan(first, std::min(kBatch, choices.size() - first));
      std::ranges::copy(bound(select(forms, batch)), &bounds[first]);
    }
  };
  proof::parallel_for(context_.threads(), (choices.size() + kBatch - 1) / kBatch, bound_batch);
  return bounds;
}

std::vector<double> FormBounds::bends(const Forms& forms) const {
  std::vector<Choice> all;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    all.push_back({i, 1});
  }
  return in_batches(forms, all,
                    [this](const Forms& batch) { return bends_of(algebra_, symbols_, batch); });
}

std::vector<double> FormBounds::upper(const Forms& forms, std::span<const Choice> choices) const {
  return in_batches(forms, choices, [this](Forms batch) {
    std::vector<std::vector<Cut>> cuts;
    const CrossTerms cross(algebra_, symbols_, batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      Matrix squares(cross.count(), batch.linear.columns());
      cross.write(i, 1, squares, 0);
      cuts.push_back(propose_cuts(algebra_, symbols_, batch.linear[i], squares));
    }
    return bound_with_cuts(algebra_, symbols_, std::move(batch), cuts);
  });
}

std::vector<Interval> FormBounds::ranges(const Forms& forms) const {
  std::vector<Choice> ends;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    ends.insert(ends.end(), {{i, -1}, {i, 1}});
  }
  const std::vector<double> bounds = upper(forms, ends);
  std::vector<Interval> found;
  for (std::size_t i = 0; i < forms.size(); ++i) {
    found.push_back({-bounds[2 * i], bounds[2 * i + 1]});
  }
  return found;
}

}  // namespace onnxverify::sdp
