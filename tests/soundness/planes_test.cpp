// The planes of elementwise Products and of normalizations, with no other layer's slack to hide a
// mistake, and what they are worth in a recurrence.
#include <doctest/doctest.h>

#include <algorithm>

#include "core/refine.h"
#include "plan/planner.h"
#include "plan/workspace.h"
#include "soundness/audit.h"

namespace onnxverify::soundness {
namespace {

using graph::NodeId;

void check(const Network& network, Random& random, std::uint64_t seed, Coverage& coverage) {
  const std::string failure = audit(network, random, 18, 6, coverage);
  CHECK_MESSAGE(failure.empty(), "seed ", seed, ": ", failure);
}

/// Each side is a point, narrow, wide, across 0 or ends there.
Network random_box(std::uint32_t size, double scale, Random& random) {
  std::vector<float> lower;
  std::vector<float> upper;
  const double widest = random.pick({0.01, 0.3, 2.0});
  for (std::uint32_t j = 0; j < size; ++j) {
    const double start = random.one_in(8) ? 0 : random.between(-1, 1);
    const double width = random.one_in(5) ? 0 : random.between(-widest, widest);
    lower.push_back(static_cast<float>(scale * std::min(start, start + width)));
    upper.push_back(static_cast<float>(scale * std::max(start, start + width)));
  }
  return {lower, upper};
}

/// CROWN's bounds on the first output, with intervals between the layers.
core::Interval<float> bound_output(const Network& network) {
  const plan::CompiledPlan compiled(network.graph, core::Layout::Host);
  const core::Plan plan = compiled.view();
  plan::OwnedForward<float> forward(plan, *kernel_tables<float>()[0], core::Semantics::Float32);
  forward.keep_relaxations(true);
  std::ranges::copy(network.lower, forward.bounds(plan.layer(0)).lower);
  std::ranges::copy(network.upper, forward.bounds(plan.layer(0)).upper);
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    REQUIRE(forward.step(index) == core::Fault::None);
  }
  plan::OwnedBackward<float> pass(forward, 2);
  const std::array<core::End, 2> ends = {{{0, 0}, {0, 1}}};
  pass.begin(2, true);
  core::seed_ends<float>(pass, plan.output(), ends.data(), 2);
  pass.substitute_from(plan.output_index());
  return {pass.lower_bound(0), -pass.lower_bound(1)};
}

TEST_CASE("an elementwise Product's planes hold for every sign and size of its factors") {
  Coverage coverage{};
  for (std::uint64_t seed = 0; seed < seeds(600); ++seed) {
    Random random(seed);
    const std::uint32_t size = random.from(1, 3);
    Network network = random_box(2 * size, random.one_in(4) ? random.power(-130, 64) : 1, random);
    const NodeId first = network.slice(0, 0, size);
    const NodeId second = random.one_in(6) ? first : network.slice(0, size, size);
    network.add(graph::Product{{.batch = size}}, {first, second}, size);
    check(network, random, seed, coverage);
  }
  CHECK(coverage[static_cast<std::size_t>(core::Primitive::Product)] > 0);
}

TEST_CASE("a normalization's planes hold from a point to a box that takes its variance near 0") {
  Coverage coverage{};
  for (std::uint64_t seed = 0; seed < seeds(1200); ++seed) {
    Random random(seed);
    const std::uint32_t width = random.pick({1U, 2U, 2U, 3U, 5U, 12U});
    const double scale = random.one_in(4) ? random.power(-30, 62) : 1;
    Network network = random_box(width * random.from(1, 2), scale, random);
    network.then(
        graph::Normalize{width, random.one_in(2), random.pick({0.0F, 1e-5F, 0.25F, -0.03F})});
    check(network, random, seed, coverage);
  }
  CHECK(coverage[static_cast<std::size_t>(core::Primitive::Normalize)] > 0);
}

TEST_CASE("a state that passes many gates keeps its exact range, whichever factor comes first") {
  constexpr std::uint32_t kSteps = 12;
  for (const bool gate_first : {true, false}) {
    Network network(std::vector(kSteps + 1, 0.5F), std::vector(kSteps + 1, 1.0F));
    network.lower[0] = -1;
    NodeId state = network.slice(0, 0, 1);
    for (std::uint32_t step = 1; step <= kSteps; ++step) {
      const NodeId gate = network.slice(0, step, 1);
      state =
          network.add(graph::Product{}, {gate_first ? gate : state, gate_first ? state : gate}, 1);
    }
    CHECK(bound_output(network).magnitude() == doctest::Approx(1).epsilon(1e-4));
  }
}

TEST_CASE("a normalization's planes follow a gain that falls as its input grows") {
  // x / sqrt((x^2 + 1) / 2) runs from 0.9461 to 1.0464, and intervals give 0.85 to 1.16.
  Network network({0.9F, 1}, {1.1F, 1});
  network.then(graph::Normalize{2, false, 0});
  const core::Interval<float> y = bound_output(network);
  CHECK(y.lower > 0.935);
  CHECK(y.upper < 1.06);
}

}  // namespace
}  // namespace onnxverify::soundness
