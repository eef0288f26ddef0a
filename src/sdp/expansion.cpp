#include "sdp/expansion.h"

#include <algorithm>
#include <cstring>

#include "core/padding.h"
#include "core/primitives/normalize.h"
#include "proof/team.h"

namespace onnxverify::sdp {
namespace {

using core::Layer;

/// Each takes two lanes: itself, and its negative.
constexpr std::uint32_t kRowsInTile = 16;

/// Adds `factor` times each lane's coefficient on a neuron to a column of that lane's row.
void note_column(const core::Backward<double>& pass, const Layer& layer, std::uint32_t neuron,
                 double factor, Matrix& lanes, std::size_t column) {
  if (core::test_bit(pass.active(layer), neuron)) {
    const double* coefficients = pass.coefficients(layer) + std::size_t{neuron} * pass.lanes();
    for (std::size_t lane = 0; lane < lanes.rows(); ++lane) {
      lanes[lane][column] += factor * coefficients[lane];
    }
  }
}

/// A row is at least one linear function, and at most the negative of another. Writes their mean,
/// and returns the most that half their difference can be. It is 0 unless the pass has gone through
/// a relaxation whose two sides have different slopes.
template <class Magnitude>
double average(std::span<const double> plus, std::span<const double> minus, std::span<double> mean,
               Magnitude magnitude) {
  double gap = 0;
  for (std::size_t j = 0; j < mean.size(); ++j) {
    mean[j] = 0.5 * (plus[j] - minus[j]);
    gap += 0.5 * std::abs(plus[j] + minus[j]) * magnitude(j);
  }
  return gap;
}

}  // namespace

bool varies(Interval input) {
  return input.upper - input.lower > 0x1p-20 * input.magnitude() + core::kDust<double>;
}

Expansion::Expansion(const proof::Context& context, const core::Forward<double>& crown,
                     Symbols& symbols)
    : context_(context),
      crown_(crown),
      symbols_(symbols),
      skeleton_(context.plan(), context.kernels<double>(), context.semantics()),
      passes_(context.threads()) {
  skeleton_.keep_relaxations(true);
  const Layer& input = context.plan().layer(0);
  for (std::uint32_t j = 0; j < input.size; ++j) {
    Interval x = crown.bounds(input)[j];
    if (varies(x)) {
      inputs_.emplace_back(j, x.radius_from(x.middle()));
      x = Interval::point(x.middle());
    }
    lower_.push_back(x.lower);
    upper_.push_back(x.upper);
  }
  symbols.count = inputs_.size();
}

void Expansion::adopt(std::uint32_t index) {
  const Layer& layer = context_.plan().layer(index);
  std::copy_n(crown_.bounds(layer).lower, 2 * std::size_t{layer.size},
              skeleton_.bounds(layer).lower);
  // As bytes, since a Product keeps floats there.
  std::memcpy(skeleton_.relaxation(layer), crown_.relaxation(layer),
              core::relaxation_size(context_.plan(), layer) * sizeof(double));
  skeleton_.set_live(layer, crown_.live(layer));
  skeleton_.note_magnitude(crown_.largest());
}

void Expansion::use_activations() {
  const Layer& layer = context_.plan().layer(symbols_.activations.back().layer);
  for (const ActivationSymbol& each : symbols_.activations.back().each) {
    const core::Lines<double> lines = {{each.slope, each.intercept.lower},
                                       {each.slope, each.intercept.upper}};
    core::set_lines(core::line_arrays(skeleton_.relaxation(layer), layer.size), each.neuron,
                    core::padded(lines, each.range));
  }
}

/// The lines take the central gain and the cosine's middle. The first Coupling makes `across` of
/// the deviations, and the second, which is the core's own, makes those of the inputs.
void Expansion::use_normalization() {
  const Normalization& made = symbols_.normalizations.back();
  const Layer& layer = context_.plan().layer(made.layer);
  for (std::uint32_t first = 0; first < layer.size; first += made.width) {
    const Normalization::Group& group = made.groups[first / made.width];
    const core::NormalizedGroup<double> executed(crown_, layer, first);
    const core::CoupledGroup<double> kept(skeleton_, layer, made.width, first);
    double deviation = 0;
    for (std::uint32_t k = 0; k < made.width; ++k) {
      const double t = made.axis[first + k];
      const double d = executed.deviation(k).magnitude();
      deviation = std::max(deviation, d);
      kept.spread(0)[k] = kept.upper_spread()[k] = t;
      kept.gather(0)[k] = -t / made.width;
      // The last term is for the rounding of the coefficient on the cosine's symbol.
      const double error = executed.execution_error(crown_.bounds(layer)[first + k].magnitude()) +
                           kSlop * std::abs(t) * group.cosine_radius;
      const Interval intercept =
          (Interval::point(t) * group.cosine_middle).widened(core::up(error));
      const double across = core::up<2>(d + std::abs(t) * group.along);
      skeleton_.note_magnitude(across);
      core::set_lines(kept.lines(), k,
                      core::padded(core::Lines<double>{{group.central_gain, intercept.lower},
                                                       {group.central_gain, intercept.upper}},
                                   core::up(std::abs(group.central_gain) * across)));
    }
    kept.set_coupling(skeleton_, 0, Interval{0, 0}.widened(kSlop * deviation), group.along,
                      deviation);
  }
}

void Expansion::note(const core::Backward<double>& pass, std::uint32_t index, Forms& lanes) const {
  const Layer& layer = context_.plan().layer(index);
  for (std::size_t k = 0; index == 0 && k < inputs_.size(); ++k) {
    note_column(pass, layer, inputs_[k].first, inputs_[k].second, lanes.linear, k);
  }
  for (const ActivationSymbols& made : symbols_.activations) {
    for (std::size_t k = 0; made.layer == index && k < made.each.size(); ++k) {
      note_column(pass, layer, made.each[k].neuron, made.each[k].factor, lanes.linear,
                  made.first_symbol + k);
    }
  }
  for (const Normalization& made : symbols_.normalizations) {
    for (std::uint32_t j = 0; made.layer == index && j < layer.size; ++j) {
      const std::size_t group = j / made.width;
      note_column(pass, layer, j, 1, lanes.bilinear, made.first_product + j);
      note_column(pass, layer, j, made.axis[j] * made.groups[group].cosine_radius, lanes.linear,
                  made.first_symbol + 2 * group);
    }
  }
}

void Expansion::expand_tile(std::span<const Row> rows, std::size_t first,
                            core::Backward<double>& pass, Forms& forms) const {
  std::vector<std::vector<core::RowTerm<double>>> seeds;
  std::uint32_t top = 0;
  for (const Row& row : rows) {
    seeds.insert(seeds.end(), 2, row.terms);
    for (core::RowTerm<double>& term : seeds.back()) {
      term.coefficient = -term.coefficient;
      top = std::max(top, term.layer);
    }
  }
  Forms lanes(seeds.size(), forms.linear.columns(), forms.bilinear.columns());
  pass.begin(static_cast<std::uint32_t>(seeds.size()), false);
  for (std::uint32_t index = top + 1; index-- > 0;) {
    for (std::uint32_t lane = 0; lane < seeds.size(); ++lane) {
      core::seed_terms(pass, index, seeds[lane].data(),
                       static_cast<std::uint32_t>(seeds[lane].size()), lane);
    }
    note(pass, index, lanes);
    if (index > 0) {
      pass.substitute(index);
    }
  }
  // Lines without slopes are only read.
  pass.kernels().substitute_lines(
      pass.tile(context_.plan().layer(0)),
      {nullptr, const_cast<double*>(lower_.data()), nullptr, const_cast<double*>(upper_.data())});
  for (std::uint32_t lane = 0; lane < seeds.size(); lane += 2) {
    const std::size_t i = first + lane / 2;
    const double gap =
        average(lanes.linear[lane], lanes.linear[lane + 1], forms.linear[i],
                [](std::size_t /*symbol*/) { return 1; }) +
        average(lanes.bilinear[lane], lanes.bilinear[lane + 1], forms.bilinear[i],
                [this](std::size_t product) { return symbols_.product_magnitudes[product]; });
    const Interval rest = {pass.lower_bound(lane), -pass.lower_bound(lane + 1)};
    forms.center[i] = rest.middle();
    forms.error[i] = rest.radius_from(forms.center[i]) + gap * (1 + kSlop);
    symbols_.pad(forms, i);
  }
}

void Expansion::enclose(const Row& row, std::size_t i, Forms& forms) const {
  Interval sum = {0, 0};
  for (const core::RowTerm<double>& term : row.terms) {
    sum = sum + Interval::point(term.coefficient).widened(term.uncertainty) *
                    crown_.bounds(context_.plan().layer(term.layer))[term.neuron];
  }
  std::ranges::fill(forms.linear[i], 0);
  std::ranges::fill(forms.bilinear[i], 0);
  forms.center[i] = sum.middle();
  forms.error[i] = sum.radius_from(sum.middle());
  symbols_.pad(forms, i);
}

Forms Expansion::expand(std::span<const Row> rows) {
  Forms forms(rows.size(), symbols_.count, symbols_.product_magnitudes.size());
  const auto expand_item = [&](std::size_t item, unsigned worker) {
    if (!passes_[worker]) {
      passes_[worker] = std::make_unique<plan::OwnedBackward<double>>(skeleton_, 2 * kRowsInTile);
    }
    const std::size_t first = item * kRowsInTile;
    const std::size_t count = std::min<std::size_t>(kRowsInTile, rows.size() - first);
    const bool has_time = !context_.must_stop();
    if (has_time) {
      expand_tile(rows.subspan(first, count), first, *passes_[worker], forms);
    }
    for (std::size_t i = first; i < first + count; ++i) {
      if (!has_time || !core::is_finite(forms.error[i])) {
        enclose(rows[i], i, forms);
      }
    }
  };
  proof::parallel_for(context_.threads(), (rows.size() + kRowsInTile - 1) / kRowsInTile,
                      expand_item);
  return forms;
}

}  // namespace onnxverify::sdp
