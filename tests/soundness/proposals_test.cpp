// Search may propose anything, so the steps that turn its proposals into bounds get wild ones.
#include <doctest/doctest.h>

#include <algorithm>

#include "core/primitives/groups.h"
#include "proof/clipping.h"
#include "proof/crown.h"
#include "proof/tuned_pass.h"
#include "soundness/execution.h"
#include "soundness/networks.h"

namespace onnxverify::soundness {
namespace {

using Real = long double;

template <class T>
T wild(Random& random) {
  return static_cast<T>(random.one_in(50)
                            ? random.pick({double{NAN}, HUGE_VAL, -HUGE_VAL, 1e30, 1e-40})
                            : random.pick({0.0, 1.0, -1.0, random.between(-1.5, 1.5)}));
}

/// Restricts some of the activations to ranges that hold, and often end at, what they got in a run.
template <class T>
void restrict_around(const std::vector<reference::Tensor>& run, const proof::Crown<T>& crown,
                     proof::Lane<T>& lane, Random& random) {
  const core::Plan plan = crown.forward().plan();
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const core::Layer& layer = plan.layer(index);
    for (std::uint32_t j = 0; layer.primitive == core::Primitive::Activation && j < layer.size;
         j += random.from(1, 4)) {
      const Real x = run[crown.context().compiled().node(plan.input_index(layer))][j];
      const auto nearest = static_cast<T>(x);
      core::Interval<T> range = crown.forward().input_bounds(layer)[j];
      const bool above = random.one_in(2);
      if (above) {
        range.lower = nearest <= x ? nearest : std::nextafter(nearest, range.lower);
      } else {
        range.upper = nearest >= x ? nearest : std::nextafter(nearest, range.upper);
      }
      lane.restrictions.push_back(proof::restrict(crown.forward(), index, j, range));
      const double size = random.one_in(2) ? random.power(-10, 30) : 0;
      lane.restrictions.back().multiplier =
          random.one_in(20) ? wild<T>(random) : T(above ? size : -size);
    }
  }
}

/// Restricts some groups of each Max to places that include that of their winner in a run.
template <class T>
void restrict_winners(const std::vector<reference::Tensor>& run, const proof::Crown<T>& crown,
                      proof::Lane<T>& lane, Random& random) {
  const core::Plan plan = crown.forward().plan();
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const core::Layer& layer = plan.layer(index);
    for (std::uint32_t j = 0; layer.primitive == core::Primitive::Max && j < layer.size;
         j += random.from(1, 2)) {
      const core::Groups groups(plan, layer);
      const reference::Tensor& x = run[crown.context().compiled().node(plan.input_index(layer))];
      const std::span members(groups.index + j * groups.width, groups.width);
      const auto value = [&](std::uint32_t i) { return i == core::kNoElement ? -HUGE_VALL : x[i]; };
      const auto winner =
          static_cast<T>(std::ranges::max_element(members, {}, value) - members.begin());
      const auto beyond = [&] { return static_cast<T>(random.pick({0.0, 0.5, 1.5, 50.0})); };
      lane.restrictions.push_back(
          proof::restrict(crown.forward(), index, j, {winner - beyond(), winner + beyond()}));
    }
  }
}

template <class T>
bool lies_inside(const std::vector<reference::Tensor>& run, const proof::Crown<T>& crown) {
  const core::Plan plan = crown.forward().plan();
  bool inside = true;
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    const reference::Tensor& values = run[crown.context().compiled().node(index)];
    for (std::uint32_t j = 0; j < values.size(); ++j) {
      const core::Interval<T> bound = crown.forward().bounds(plan.layer(index))[j];
      inside = inside && bound.lower <= values[j] && values[j] <= bound.upper;
    }
  }
  return inside;
}

template <class T>
std::uint32_t check_proposals(const Network& network, Random& random) {
  constexpr std::uint32_t kLanes = 8;
  const plan::CompiledPlan compiled(network.graph, core::Layout::Host);
  Options options;
  options.semantics = random.one_in(2) ? Semantics::Real : Semantics::Float32;
  options.arithmetic = random.one_in(2) ? Arithmetic::Ieee : Arithmetic::Native;
  const proof::Context context(compiled, options);
  proof::Crown<T> crown(context, 1);
  std::ranges::copy(network.lower, crown.box().lower);
  std::ranges::copy(network.upper, crown.box().upper);
  if (!crown.propagate()) {
    return 0;
  }
  proof::Slots<T> slots(crown.forward());
  slots.extend_to(context.plan().output_index());
  proof::TunedPass<T> pass(crown.pass(0), slots);
  pass.begin(kLanes, proof::TunedPass<T>::Ending::BeforeInput);
  pass.reset_positions();
  std::vector<plan::ClaimRow<T>> rows(2 * kLanes);
  std::vector<Real> values(kLanes);
  std::vector<reference::Tensor> inputs(kLanes);
  for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
    const reference::Tensor& input = inputs[lane] = network.sample(random);
    const auto run = options.semantics == Semantics::Real
                         ? reference::run_nodes(network.graph, input)
                         : execute(network.graph, input, {true, random.one_in(2)}, random);
    CHECK(lies_inside(run, crown));
    for (plan::ClaimRow<T>& row : std::span(rows).subspan(2 * lane, random.from(1, 2))) {
      const std::uint32_t j = random.below(run.back().size());
      row.terms = {{context.plan().output_index(), j, static_cast<T>(random.between(-2, 2)), 0}};
      row.limit = random.one_in(2) ? 0 : random.between(-100, 100);
      const T weight = wild<T>(random);
      pass.lane(lane).rows.push_back(&row);
      pass.lane(lane).weights.push_back(weight);
      values[lane] += weight > core::kDust<T>
                          ? weight * (row.terms[0].coefficient * run.back()[j] - row.limit)
                          : 0;
    }
    if (random.one_in(2)) {
      restrict_around(run, crown, pass.lane(lane), random);
      restrict_winners(run, crown, pass.lane(lane), random);
    }
    for (std::uint32_t parameter = 0; parameter < slots.parameters(); ++parameter) {
      pass.positions(parameter)[lane] = wild<T>(random);
    }
  }
  pass.place_restrictions();
  pass.run();
  const core::Layer& input = context.plan().layer(0);
  for (std::uint32_t lane = 0; lane < kLanes; ++lane) {
    Real plane = pass.bound(lane);
    core::for_each_bit(pass.backward().active(input), 0, input.size, [&](std::uint32_t i) {
      plane += pass.backward().coefficients(input)[i * pass.stride() + lane] * inputs[lane][i];
    });
    // Where every step is exact, the two differ by the oracle's own rounding.
    CHECK((plane <= values[lane] + 0x1p-60L * std::abs(values[lane]) || !std::isfinite(plane)));
  }
  return slots.count();
}

TEST_CASE_TEMPLATE("any slopes, weights and multipliers give a true bound", T, float, double) {
  std::uint64_t slots = 0;
  for (std::uint64_t seed = 0; seed < seeds(4000); ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    Network network =
        random_network({random.pick({Magnitudes::Ordinary, Magnitudes::Uneven}), 3}, random);
    // With no layer below, no other slack hides a mistake.
    if (random.one_in(2)) {
      const auto lower = static_cast<float>(random.sign() * random.power(-8, 8));
      network = Network({lower, lower}, {lower + static_cast<float>(random.power(-8, 8)), lower});
      network.slice(0, 0, random.from(1, 2));
    }
    if (!random.one_in(8)) {
      network.then(core::Activation{random.pick({core::Function::Relu, core::Function::Abs,
                                                 core::Function::Tanh, core::Function::Square})});
    }
    slots += check_proposals<T>(network, random);
  }
  CHECK(slots > 0);
}

TEST_CASE_TEMPLATE("a normalization holds with CROWN's bounds on its statistics", T, float,
                   double) {
  for (std::uint64_t seed = 0; seed < seeds(1000); ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    Network network = random_network(
        {random.pick({Magnitudes::Ordinary, Magnitudes::Uneven, Magnitudes::Extreme}), 3}, random);
    const bool centers = !random.one_in(3);
    network.then(
        graph::Normalize{network.size(network.last()), centers, random.pick({0.0F, 1e-5F})});
    check_proposals<T>(network, random);
  }
}

TEST_CASE("a blend of lines may lose the small one to the rounding of the large one") {
  Network network({0.01F}, {100});
  network.then(core::Activation{core::Function::Square});
  for (std::uint64_t seed = 0; seed < seeds(300); ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    network.lower[0] = static_cast<float>(random.power(-8, 0));
    CHECK(check_proposals<float>(network, random) == 1);
  }
}

TEST_CASE("the coefficient of a Max's winner may absorb the small ones that follow it") {
  constexpr std::uint32_t kCopies = 256;
  constexpr float kSmall = 0x1.cp-25F;
  Network network({1, 0}, {2, 3});
  const graph::NodeId copies =
      network.add(graph::Gather{std::vector<std::uint32_t>(kCopies, 0)}, {0}, kCopies);
  network.add(graph::Concat{}, {copies, network.add(graph::Max{2, {0, 1}}, {0}, 1)}, kCopies + 1);
  const plan::CompiledPlan compiled(network.graph, core::Layout::Host);
  const Options options;
  const proof::Context context(compiled, options);
  proof::Crown<float> crown(context, 1);
  std::ranges::copy(network.lower, crown.box().lower);
  std::ranges::copy(network.upper, crown.box().upper);
  REQUIRE(crown.propagate());
  plan::ClaimRow<float> row;
  for (std::uint32_t j = 0; j <= kCopies; ++j) {
    row.terms.push_back({context.plan().output_index(), j, j < kCopies ? -kSmall : -1, 0});
  }
  const proof::Slots<float> slots(crown.forward());
  proof::TunedPass<float> pass(crown.pass(0), slots);
  pass.begin(1, proof::TunedPass<float>::Ending::AtInput);
  pass.lane(0) = {{}, {&row}, {1}, {proof::restrict<float>(crown.forward(), 2, 0, {0, 0.5F})}};
  pass.place_restrictions();
  pass.run();
  CHECK(pass.bound(0) <= -2 * (1 + double{kSmall} * kCopies));
  CHECK(pass.bound(0) > -2.001);
}

TEST_CASE("a lane keeps no end from the pass before") {
  Network network({-1}, {1});
  network.dense(0, {1, 1, 1});
  const plan::CompiledPlan compiled(network.graph, core::Layout::Host);
  const Options options;
  const proof::Context context(compiled, options);
  proof::Crown<float> crown(context, 1);
  const proof::Slots<float> slots(crown.forward());
  proof::TunedPass<float> pass(crown.pass(0), slots);
  pass.begin(1, proof::TunedPass<float>::Ending::AtBoxes, 1);
  pass.lane(0).end = {2, 0};
  pass.begin(1, proof::TunedPass<float>::Ending::AtBoxes, 0);
  CHECK((pass.lane(0).end.neuron == 0));
}

TEST_CASE("clipping keeps every point at which no plane is above zero") {
  std::uint32_t shrunk = 0;
  for (std::uint64_t seed = 0; seed < seeds(20000); ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    std::vector<double> point(random.from(1, 4));
    proof::Box box;
    for (double& x : point) {
      x = random.between(-1, 1);
      box.push_back({x - random.pick({0.0, 0.7}), x + random.pick({0.0, 0.3})});
    }
    // Each plane passes just under 0 at the point.
    std::vector<std::vector<double>> slopes(random.from(1, 3));
    std::vector<proof::Plane> planes;
    for (std::vector<double>& of : slopes) {
      Real sum = 0;
      for (const double x : point) {
        of.push_back(random.one_in(5) ? 0 : random.sign() * random.power(-20, 20));
        sum += Real{of.back()} * x;
      }
      planes.push_back({of, std::nextafter(static_cast<double>(-sum), -HUGE_VAL)});
    }
    const proof::Box before = box;
    REQUIRE(proof::clip(planes, box) <= 0);
    for (std::size_t i = 0; i < point.size(); ++i) {
      REQUIRE((box[i].lower <= point[i] && point[i] <= box[i].upper));
      shrunk += box[i].upper < before[i].upper ? 1 : 0;
    }
  }
  CHECK(shrunk > 0);
}

}  // namespace
}  // namespace onnxverify::soundness
