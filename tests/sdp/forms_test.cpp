// Statements that whole networks leave too much room to check, each on a case made for it.
#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>

#include "sdp/second_order.h"
#include "soundness/networks.h"

namespace onnxverify::sdp {
namespace {

using soundness::Network;
using soundness::Random;
using soundness::seeds;
using Real = long double;

/// A Context for the identity on one input.
struct Setting {
  plan::CompiledPlan compiled{Network({1}, {3}).graph, plan::Layout::Host};
  std::atomic<bool> interrupt = false;
  Options options = [this] {
    Options made;
    made.threads = 1;
    made.interrupt = &interrupt;
    return made;
  }();
  proof::Context context{compiled, options};
};

/// Of such different sizes that any one term may be most of a bound.
double any_size(Random& random) {
  return random.one_in(3) ? 0 : random.sign() * random.power(-8, 0);
}

Forms random_form(const Symbols& symbols, Random& random) {
  Forms form(1, symbols.count, 1);
  std::ranges::generate(form.linear[0], [&] { return any_size(random); });
  form.bilinear[0][0] = any_size(random);
  form.error[0] = std::abs(any_size(random));
  symbols.pad(form, 0);
  return form;
}

/// One input, a group of one neuron, and a hinge on a form of those.
void draw_symbols(const FormBounds& bounds, Symbols& symbols, Random& random) {
  Normalization& layer = symbols.normalizations.emplace_back();
  layer.width = 1;
  layer.first_symbol = 1;
  layer.groups.emplace_back().top = -1;
  layer.gains = Matrix(1, 3);
  layer.gains[0][0] = any_size(random);
  layer.gains[0][2] = any_size(random);
  layer.across = Matrix(1, 1);
  layer.across[0][0] = any_size(random);
  layer.excess = {std::abs(any_size(random)) + 2 * kSlop};
  symbols.product_magnitudes = {4};
  symbols.count = 3;

  Forms input = random_form(symbols, random);
  const double bend = bounds.bends(input)[0];
  const double reach = box_range(input, 0, bend).upper * random.between(1, 2);
  symbols.hinges.push_back(
      {symbols.count++, {{0, {-reach, reach}, 0.5, reach / 4, reach / 4, bend}}, std::move(input)});
}

/// A form's linear part, and the rest of it, where each bit of `corner` puts one unknown at an end.
std::pair<Real, Real> parts_at(const Symbols& symbols, const Forms& form, unsigned corner) {
  const auto end = [corner](unsigned bit) -> Real { return ((corner >> bit) & 1U) != 0 ? 1 : -1; };
  const Normalization& layer = symbols.normalizations[0];
  const Real gain = layer.gains[0][0] * end(0) + layer.gains[0][2] * end(2);
  const Real product = gain * layer.across[0][0] * end(0) + (layer.excess[0] - 2 * kSlop) * end(3);
  const auto parts = [&](const Forms& of, unsigned error_bit) {
    const auto row = of.linear[0];
    const Real error = std::max(of.error[0] - kSlop * symbols.magnitude(of, 0), 0.0);
    return std::pair(row[0] * end(0) + row[1] * end(1) + row[2] * end(2),
                     of.bilinear[0][0] * product + error * end(error_bit));
  };
  const Hinge& hinge = symbols.hinges[0].each[0];
  const auto [linear, rest] = parts(symbols.hinges[0].inputs, 4);
  const Real symbol = (std::abs(linear + rest) / 2 - hinge.middle) / hinge.radius;
  const auto own = parts(form, 5);
  return {own.first + form.linear[0][3] * symbol, own.second};
}

TEST_CASE("a form keeps to its bend and its range, whichever of its terms is the largest") {
  const Setting setting;
  std::uint64_t close_calls = 0;
  for (std::uint64_t seed = 0; seed < seeds(1000); ++seed) {
    Random random(seed);
    Symbols symbols;
    const FormBounds bounds(setting.context, symbols);
    draw_symbols(bounds, symbols, random);
    const Forms form = random_form(symbols, random);
    const double bend = bounds.bends(form)[0];
    const Interval range = bounds.ranges(form)[0];
    Real nearest = INFINITY;
    for (unsigned corner = 0; corner < 64; ++corner) {
      const auto [linear, rest] = parts_at(symbols, form, corner);
      nearest = std::min({nearest, range.upper - linear - rest, linear + rest - range.lower});
      nearest = std::abs(rest) <= bend ? nearest : -1;
    }
    CHECK_MESSAGE(nearest >= 0, "seed ", seed);
    close_calls += nearest < (range.upper - range.lower) / 20 ? 1 : 0;
  }
  CHECK(close_calls > seeds(500));
}

TEST_CASE("a row that has no time gets a form that holds its interval") {
  Setting setting;
  proof::Crown<double> crown(setting.context, 1);
  crown.box().set(0, {1, 3});
  REQUIRE(crown.propagate());
  Symbols symbols;
  Expansion expansion(setting.context, crown.forward(), symbols);
  expansion.adopt(0);
  setting.interrupt = true;
  const Forms forms = expansion.expand(std::vector<Row>{{{{0, 0, -2, 0.5}}}});
  CHECK(forms.linear[0][0] == 0);
  CHECK(forms.center[0] - forms.error[0] <= -7.5);
  CHECK(forms.center[0] + forms.error[0] >= -1.5);
}

TEST_CASE("an execution keeps to a kink's symbol on both sides of the kink") {
  using core::Function;
  std::uint64_t kinks = 0;
  for (std::uint64_t seed = 0; seed < seeds(600); ++seed) {
    Random random(seed);
    const core::Activation activation = {
        random.pick({Function::LeakyRelu, Function::Clip, Function::Abs, Function::HardSigmoid}),
        false, static_cast<float>(random.between(-1, 1)), static_cast<float>(random.power(-12, 0))};
    const Interval range = {-random.power(-8, 2), random.power(-8, 2)};
    const auto made = describe_neuron(activation, range, core::Semantics::Float32, 0);
    if (!made || !made->hinge) {
      continue;
    }
    ++kinks;
    const Hinge hinge = *made->hinge;
    const Interval allowed =
        made->symbol.intercept.widened(core::kUnit<double> * std::abs(made->symbol.factor));
    bool holds = true;
    for (int point = 0; point < 20; ++point) {
      const auto x = static_cast<float>(0.999 * random.between(range.lower, range.upper));
      const Real u = Real(x) - hinge.kink;
      const Real symbol = (std::max<Real>(u, 0) - hinge.slope * u - hinge.middle) / hinge.radius;
      const Real rest = core::evaluate(activation, x) - Real(made->symbol.slope) * x -
                        made->symbol.factor * symbol;
      holds = holds && std::abs(symbol) <= 1 && allowed.lower <= rest && rest <= allowed.upper;
    }
    CHECK_MESSAGE(holds, "seed ", seed);
  }
  CHECK(kinks > seeds(100));
}

}  // namespace
}  // namespace onnxverify::sdp
