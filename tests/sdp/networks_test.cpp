// Second-order bounds against what networks really do. Each run gives every symbol and product a
// value, so all that Symbols states can be checked too, and far more sharply than the bounds can.
#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "core/primitives/normalize.h"
#include "sdp/second_order.h"
#include "soundness/execution.h"
#include "soundness/networks.h"

namespace onnxverify::sdp {
namespace {

using reference::Tensor;
using soundness::Magnitudes;
using soundness::Network;
using soundness::Random;
using Real = long double;

bool holds(Interval bound, Real value) {
  return bound.lower <= value && value <= bound.upper;
}

Real dot(std::span<const double> row, const Tensor& values) {
  return std::inner_product(row.begin(), row.end(), values.begin(), Real(0));
}

/// Finds the symbols and products of one run, layer by layer.
class Valuation {
 public:
  Valuation(const proof::Crown<double>& crown, const Symbols& symbols, std::vector<Tensor> nodes)
      : compiled_(crown.context().compiled()),
        plan_(compiled_.view()),
        forward_(crown.forward()),
        known_(symbols),
        nodes_(std::move(nodes)),
        symbols_(symbols.count),
        products_(symbols.product_magnitudes.size()) {}

  /// The first statement that fails, or nothing.
  std::string check() {
    for (std::uint32_t j = 0, symbol = 0; j < plan_.layer(0).size; ++j) {
      if (const Interval x = forward_.bounds(plan_.layer(0))[j]; varies(x)) {
        symbols_[symbol++] = (values(0)[j] - x.middle()) / x.radius_from(x.middle());
      }
    }
    for (index_ = 0; index_ < plan_.layer_count(); ++index_) {
      for (std::uint32_t j = 0; j < plan_.layer(index_).size; ++j) {
        require(holds(forward_.bounds(plan_.layer(index_))[j], values(index_)[j]), "a bound");
      }
      for (const ActivationSymbols& layer : known_.activations) {
        for (std::size_t k = 0; layer.layer == index_ && k < layer.each.size(); ++k) {
          check_activation(layer, k);
        }
      }
      for (const Normalization& layer : known_.normalizations) {
        for (std::size_t g = 0; layer.layer == index_ && g < layer.groups.size(); ++g) {
          check_group(layer, g);
        }
      }
    }
    return failure_;
  }

  [[nodiscard]] const Tensor& values(std::uint32_t index) const {
    return nodes_[compiled_.node(index)];
  }

 private:
  [[nodiscard]] const Tensor& inputs() const {
    return values(plan_.input_index(plan_.layer(index_)));
  }

  void require(bool is_true, const char* what) {
    if (!is_true && failure_.empty()) {
      failure_ = what + (" of layer " + std::to_string(index_));
    }
  }

  void set_symbol(std::size_t symbol, Real value, const char* what) {
    symbols_[symbol] = value;
    require(std::abs(value) <= 1, what);
  }

  void check_activation(const ActivationSymbols& layer, std::size_t k) {
    const ActivationSymbol& made = layer.each[k];
    const Real x = inputs()[made.neuron];
    const Real rest = values(index_)[made.neuron] - made.slope * x;
    const auto hinges = std::ranges::find(known_.hinges, layer.first_symbol, &Hinges::first_symbol);
    if (hinges == known_.hinges.end() || k >= hinges->each.size()) {
      set_symbol(layer.first_symbol + k, (rest - made.intercept.lower) / made.factor, "a curve");
      return;
    }
    check_hinge(*hinges, k, x - hinges->each[k].kink);
    require(holds(made.intercept.widened(core::kUnit<double> * std::abs(made.factor)),
                  rest - made.factor * symbols_[layer.first_symbol + k]),
            "a kink's intercept");
  }

  void check_statistics(const core::Layer& layer) {
    const std::uint32_t width = plan_.parameters<core::NormalizeParameters>(layer).width;
    for (std::uint32_t first = 0; first < layer.size; first += width) {
      const core::NormalizedGroup<double> group(forward_, layer, first);
      Real plain = 0;
      Real weighted = 0;
      for (std::uint32_t k = 0; k < width; ++k) {
        plain += inputs()[first + k];
        weighted += inputs()[first + k] * group.deviation_at_center(k).middle();
      }
      const core::Statistics<double>& known = core::statistics_of(forward_, layer, first);
      require(holds(known.plain, plain) && holds(known.weighted, weighted), "a statistic");
    }
  }

  void check_hinge(const Hinges& hinges, std::size_t k, Real u) {
    const Hinge& hinge = hinges.each[k];
    const Real bend = u - hinges.inputs.center[k] - dot(hinges.inputs.linear[k], symbols_);
    require(std::abs(bend) <= hinge.bend, "a bend");
    require(std::abs(bend - dot(hinges.inputs.bilinear[k], products_)) <= hinges.inputs.error[k],
            "a form");
    set_symbol(hinges.first_symbol + k,
               (((u > 0 ? 1 : 0) - Real(hinge.slope)) * u - hinge.middle) / hinge.radius,
               "a hinge");
  }

  void check_group(const Normalization& layer, std::size_t g) {
    const auto& parameters = plan_.parameters<core::NormalizeParameters>(plan_.layer(index_));
    const Normalization::Group& group = layer.groups[g];
    const std::size_t first = g * layer.width;
    const auto axis = std::span(layer.axis).subspan(first, layer.width);
    Tensor d(&inputs()[first], &inputs()[first] + layer.width);
    const Real mean = parameters.centers * std::accumulate(d.begin(), d.end(), Real(0)) / d.size();
    std::ranges::for_each(d, [mean](Real& each) { each -= mean; });
    const Real variance = std::inner_product(d.begin(), d.end(), d.begin(), Real(0)) / d.size();
    const Real gain = 1 / std::sqrt(variance + parameters.epsilon);
    const Real along = dot(axis, d) / d.size();
    require(holds(group.variance, variance) && holds(group.cone.gain, gain), "a gain");
    require(along > 0 && along <= group.along, "a part along the axis");

    const std::size_t cosine = layer.first_symbol + 2 * g;
    set_symbol(cosine, (gain * along - group.cosine_middle) / group.cosine_radius, "a cosine");
    const Real swing = gain - group.central_gain;
    set_symbol(cosine + 1, (swing - dot(layer.gains[g], symbols_)) / layer.gains[g][cosine + 1],
               "a gain's symbol");
    Real squares = 0;
    Real linear_squares = 0;
    for (std::size_t k = 0, j = first; k < d.size(); ++k, ++j) {
      const Real across = d[k] - axis[k] * along;
      const Real linear = dot(layer.across[j], symbols_);
      squares += across * across;
      linear_squares += linear * linear;
      products_[layer.first_product + j] = swing * across;
      require(std::abs(swing * across) <= known_.product_magnitudes[layer.first_product + j],
              "a product");
      require(std::abs(swing * (across - linear)) <= layer.excess[j], "an excess");
    }
    require(std::sqrt(squares / d.size()) <= group.cone.tangent * along, "a cone");
    require(!(symbols_[cosine] < group.top - group.steepness * linear_squares), "a cosine's cut");
  }

  const plan::CompiledPlan& compiled_;
  core::Plan plan_;
  const core::Forward<double>& forward_;
  const Symbols& known_;
  std::vector<Tensor> nodes_;
  Tensor symbols_;
  Tensor products_;
  std::uint32_t index_ = 0;
  std::string failure_;
};

/// A point where a row of the outputs is low, by trying one input at a time.
Tensor descend(const Network& network, const Row& row, Random& random) {
  const auto value = [&](const Tensor& input) {
    const Tensor output = reference::run(network.graph, input);
    Real sum = 0;
    for (const core::RowTerm<double>& term : row.terms) {
      sum += term.coefficient * output[term.neuron];
    }
    return sum;
  };
  Tensor best = network.sample(random);
  Real least = value(best);
  for (std::size_t step = 0; step < 24; ++step) {
    Tensor next = best;
    const std::size_t i = step % best.size();
    next[i] = best[i] == network.lower[i] ? network.upper[i] : network.lower[i];
    if (const Real found = value(next); found < least) {
      least = found;
      best = next;
    }
  }
  return best;
}

struct Census {
  std::uint64_t bounded = 0;
  /// Networks in which a ReLU's input has products in it.
  std::uint64_t with_products = 0;
  /// Rows whose bound is within a tenth of their width of a value seen, and beats CROWN's.
  std::uint64_t sharp = 0;
};

void audit(const Network& network, Random& random, Census& census) {
  const plan::CompiledPlan compiled(network.graph, plan::Layout::Host);
  Options options;
  options.threads = 1;
  options.semantics = random.one_in(3) ? Semantics::Real : Semantics::Float32;
  options.arithmetic = random.one_in(4) ? Arithmetic::Ieee : Arithmetic::Native;
  const proof::Context context(compiled, options);
  const std::uint32_t output = context.plan().output_index();
  std::vector<Row> rows(2);
  for (std::uint32_t j = 0; j < context.plan().output().size; ++j) {
    rows[0].terms.push_back({output, j, random.between(-1, 1), 0});
    rows[1].terms.push_back({output, j, -rows[0].terms.back().coefficient, 0});
  }
  proof::Crown<double> crown(context, 1);
  crown.set_box(soundness::box_of(network).cases[0]);
  const double by_crown = crown.propagate() ? crown.bound_rows(rows)[0] : -INFINITY;
  SecondOrder second_order(crown);
  if (!second_order.propagate()) {
    return;
  }
  const std::vector<double> bounds = second_order.bound_rows(rows);
  second_order.refine_outputs();

  Real nearest = INFINITY;
  const Tensor low = descend(network, rows[0], random);
  for (std::uint32_t run = 0; run < 12; ++run) {
    const Tensor input = run < 3 ? low : network.sample(random);
    const bool is_real = run % 3 == 0 || options.semantics == Semantics::Real;
    Valuation valuation(crown, second_order.symbols(),
                        is_real ? reference::run_nodes(network.graph, input)
                                : soundness::execute(network.graph, input, {run % 3 == 1}, random));
    const std::string failure = valuation.check();
    CHECK_MESSAGE(failure.empty(), failure, "\n", network.describe());
    Real value = 0;
    for (const core::RowTerm<double>& term : rows[0].terms) {
      value += term.coefficient * valuation.values(output)[term.neuron];
    }
    CHECK(holds({bounds[0], -bounds[1]}, value));
    nearest = std::min(nearest, value - bounds[0]);
  }
  const double width = -bounds[1] - bounds[0];
  ++census.bounded;
  census.with_products +=
      std::ranges::any_of(second_order.symbols().hinges,
                          [](const Hinges& each) { return each.inputs.bilinear.columns() > 0; });
  census.sharp += nearest < width / 10 && bounds[0] > by_crown + width / 100 ? 1 : 0;
}

template <class Draw>
Census audit_many(std::uint64_t count, Draw draw) {
  Census census;
  for (std::uint64_t seed = 0; seed < soundness::seeds(count); ++seed) {
    CAPTURE(seed);
    Random random(seed);
    audit(draw(random), random, census);
  }
  return census;
}

TEST_CASE("normalized networks keep to their second-order bounds, and to all that those rest on") {
  const Census census = audit_many(500, soundness::normalized_network);
  CHECK(census.with_products > census.bounded / 3);
  CHECK(census.sharp > census.bounded / 4);
}

/// A normalization's statistics refer to the middle of its input's bounds, which must then stay.
TEST_CASE("a wide normalization that another reads is tightened before that one uses its bounds") {
  const auto draw = [](Random& random) {
    constexpr std::uint32_t kSize = 72;
    Network network({0.5, -1}, {1, -0.5});
    std::vector<float> weights(2 * kSize);
    std::ranges::generate(weights, [&] { return static_cast<float>(random.between(-1, 1)); });
    network.dense(0, weights);
    network.then(graph::Normalize{random.pick({12U, kSize}), random.one_in(2), 1e-5F});
    network.then(graph::Normalize{random.pick({2U, 3U, 9U}), random.one_in(2), 0.05F});
    return network;
  };
  CHECK(audit_many(40, draw).bounded > soundness::seeds(20));
}

TEST_CASE("a form holds where products pass through two lines of different slopes") {
  const auto draw = [](Random& random) {
    Network network({1, -0.125}, {2, 0.125});
    const graph::NodeId normalized = network.then(graph::Normalize{2, false, 0});
    const graph::NodeId rival =
        network.add(graph::Constant{{static_cast<float>(random.between(-0.1, 0.1))}, {}}, {}, 1);
    const graph::NodeId all = network.add(graph::Concat{}, {normalized, rival}, 3);
    network.add(graph::Max{2, {1, 2}}, {all}, 1);
    network.then(graph::Shift{{{-0.125}}});
    network.then(core::Activation{});
    return network;
  };
  CHECK(audit_many(20, draw).with_products == soundness::seeds(20));
}

TEST_CASE("layers of activations keep to their second-order bounds") {
  const Census census = audit_many(300, soundness::layered_network);
  CHECK(census.sharp > census.bounded / 10);
}

TEST_CASE("networks of every primitive and magnitude keep to their second-order bounds") {
  for (const Magnitudes each : {Magnitudes::Ordinary, Magnitudes::Uneven, Magnitudes::Extreme}) {
    const auto draw = [each](Random& random) {
      return soundness::random_network({each, 7}, random);
    };
    CHECK(audit_many(500, draw).bounded > soundness::seeds(200));
  }
}

TEST_CASE("a network past the limits gets no second-order bounds") {
  Network network(std::vector(1025, 1.0F), std::vector(1025, 2.0F));
  network.then(graph::Normalize{5, false, 1});
  const plan::CompiledPlan compiled(network.graph, plan::Layout::Host);
  const Options options;
  const proof::Context context(compiled, options);
  proof::Crown<double> crown(context, 1);
  crown.set_box(soundness::box_of(network).cases[0]);
  CHECK_FALSE(SecondOrder(crown).propagate());
  crown.box().set(0, {1, 1});
  CHECK(SecondOrder(crown).propagate());
}

}  // namespace
}  // namespace onnxverify::sdp
