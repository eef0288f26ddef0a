// Trees for the ends of neurons close in on their true ranges, so those must still lie inside.
#include <doctest/doctest.h>

#include <algorithm>

#include "search/end_splitting.h"
#include "soundness/execution.h"
#include "soundness/networks.h"

namespace onnxverify::soundness {
namespace {

using Real = long double;

struct Counts {
  int tightened = 0;
  /// Of those, the ones that an input comes within a thousandth of.
  int reached = 0;
};

/// An input at which `sign` times a neuron is about as low as it gets.
reference::Tensor lowest_input(const Network& network, graph::NodeId node, std::uint32_t neuron,
                               Real sign, Random& random) {
  reference::Tensor best;
  Real least = HUGE_VALL;
  for (int step = 0; step < 60; ++step) {
    reference::Tensor input = network.sample(random);
    for (std::size_t i = 0; step >= 10 && i < input.size(); ++i) {
      input[i] = random.one_in(input.size() / 2 + 1) ? input[i] : best[i];
    }
    if (const Real value = sign * reference::run_nodes(network.graph, input)[node][neuron];
        best.empty() || value < least) {
      least = value;
      best = input;
    }
  }
  return best;
}

void check_ends(const Network& network, Random& random, Counts& counts) {
  const plan::CompiledPlan compiled(network.graph, core::Layout::Host);
  Options options;
  options.threads = random.one_in(8) ? 2 : 1;
  const proof::Context context(compiled, options);
  proof::Crown<float> crown(context, context.threads());
  std::ranges::copy(network.lower, crown.box().lower);
  std::ranges::copy(network.upper, crown.box().upper);
  search::Tuner tuner(crown);
  if (!tuner.tighten(12, false)) {
    return;
  }
  plan::Claims<float> claims;
  claims.rows.emplace_back().terms = {{context.plan().output_index(), 0, 1, 0}};
  claims.clauses = {{0}};
  const auto influences = search::find_influences(tuner, claims, proof::Ledger(1));

  tuner.tighten(0, true, [&](std::uint32_t index) {
    const core::BoundArrays<float> bounds = crown.forward().bounds(context.plan().layer(index));
    const auto bound_of = [&](core::End end) {
      return end.upper != 0 ? -bounds.upper[end.neuron] : bounds.lower[end.neuron];
    };
    std::vector<float> before;
    for (const search::Influence& each : influences[index]) {
      before.push_back(bound_of(each.end));
    }
    search::split_ends(tuner, index, influences[index], 600);
    for (std::size_t i = 0; i < before.size(); ++i) {
      const core::End end = influences[index][i].end;
      CHECK(bound_of(end) >= before[i]);
      if (bound_of(end) == before[i]) {
        continue;
      }
      const Real sign = end.upper != 0 ? -1 : 1;
      const graph::NodeId node = compiled.node(index);
      const reference::Tensor input = lowest_input(network, node, end.neuron, sign, random);
      const Real real = sign * reference::run_nodes(network.graph, input)[node][end.neuron];
      CHECK(bound_of(end) <= real);
      CHECK(bound_of(end) <=
            sign * execute(network.graph, input, {true, true}, random)[node][end.neuron]);
      ++counts.tightened;
      counts.reached += real - bound_of(end) < 1e-3L ? 1 : 0;
    }
  });
}

TEST_CASE("a tree for an end never cuts off a value that the neuron takes") {
  Counts counts;
  for (std::uint64_t seed = 0; seed < seeds(200); ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    check_ends(seed % 2 == 0 ? layered_network(random) : random_network({}, random), random,
               counts);
  }
  CHECK(counts.reached > 0);
  CHECK(counts.tightened > counts.reached);
}

}  // namespace
}  // namespace onnxverify::soundness
