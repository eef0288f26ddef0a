#include "plan/planner.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "soundness/networks.h"

namespace onnxverify::plan {
namespace {

using core::Layer;
using core::Primitive;
using soundness::Network;

template <class Check>
void for_random_plans(Check check) {
  for (std::uint64_t seed = 0; seed < 400; ++seed) {
    INFO("seed ", seed);
    soundness::Random random(seed);
    const Network network = soundness::random_network({.most_steps = 16}, random);
    for (const Layout layout : {Layout::Host, Layout::Compact, Layout::IntervalsOnly}) {
      check(network, CompiledPlan(network.graph, layout));
    }
  }
}

/// For each layer, the last layer that reads it, or itself.
std::vector<std::uint32_t> last_readers(core::Plan plan) {
  std::vector<std::uint32_t> last(plan.layer_count());
  for (std::uint32_t index = 0; index < plan.layer_count(); ++index) {
    last[index] = index;
    for (std::uint32_t place = 0; place < plan.layer(index).input_count; ++place) {
      last[plan.input_index(plan.layer(index), place)] = index;
    }
  }
  return last;
}

bool overlap(std::uint64_t a, std::uint64_t a_size, std::uint64_t b, std::uint64_t b_size) {
  return std::max(a, b) < std::min(a + a_size, b + b_size);
}

TEST_CASE("buffers that are in use together never overlap, and all lie inside the workspace") {
  for_random_plans([](const Network& /*network*/, const CompiledPlan& compiled) {
    const core::Plan plan = compiled.view();
    const std::vector<std::uint32_t> last = last_readers(plan);
    bool apart = true;
    for (std::uint32_t i = 0; i < plan.layer_count(); ++i) {
      const Layer& a = plan.layer(i);
      const std::uint64_t kept = core::relaxation_size(plan, a);
      REQUIRE(std::max(a.bounds + 2 * std::uint64_t{a.size}, a.relaxation + kept) <=
              plan.header().values);
      REQUIRE(a.tile + a.size <= plan.header().tile_neurons);
      for (std::uint32_t j = 0; j < plan.layer_count(); ++j) {
        const Layer& b = plan.layer(j);
        apart =
            apart && !overlap(a.relaxation, kept, b.bounds, 2 * b.size) &&
            (i == j || !overlap(a.relaxation, kept, b.relaxation, core::relaxation_size(plan, b)));
        if (i < j && j <= last[i]) {
          const bool handed_on = j == last[i] && a.tile == b.tile && plan.input_index(b) == i;
          apart = apart && !overlap(a.bounds, 2 * a.size, b.bounds, 2 * b.size) &&
                  (handed_on || !overlap(a.tile, a.size, b.tile, b.size));
        }
      }
    }
    CHECK(apart);
  });
}

TEST_CASE("a Plan's words depend on the network alone, and its checksum covers them") {
  for_random_plans([](const Network& network, const CompiledPlan& compiled) {
    const core::Header& header = compiled.view().header();
    CHECK(std::ranges::equal(compiled.words(), CompiledPlan(network.graph, header.layout).words()));
    CHECK(header.checksum == core::plan_checksum(compiled.words().data(), header.words));
  });
}

TEST_CASE("a scale and a shift join the layer before them, unless its weights stay int8") {
  Network network({1, 2});
  network.dense(0, {1, -2, 3, 4});
  network.then(graph::Scale{{{0.5, 0.25}}});
  network.then(graph::Shift{{{1}}});
  CHECK(CompiledPlan(network.graph, Layout::Host).view().layer_count() == 3);
  const CompiledPlan compact(network.graph, Layout::Compact);
  CHECK(compact.view().layer(1).primitive == Primitive::LinearInt8);
  CHECK(compact.view().output().primitive == Primitive::ScaleShift);
  network.dense(network.last(), {1, -2, 3, 4.5});
  network.then(graph::Scale{{{0.5, 0.25}}});
  network.then(graph::Shift{{{1}}});
  CHECK(CompiledPlan(network.graph, Layout::Host).view().output().primitive == Primitive::Linear);
}

}  // namespace
}  // namespace onnxverify::plan
