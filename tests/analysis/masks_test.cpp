#include "analysis/masks.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "analysis/dependence.h"
#include "api/samples.h"
#include "scratch.h"
#include "soundness/networks.h"

namespace onnxverify::analysis {
namespace {

using soundness::Network;
using testing::example;
using testing::example_region;

MaskReport over(const std::string& model, const std::string& region, const Options& options = {}) {
  return masks(Verifier(example(model), Region::from_text(region)), 1, options);
}

bool contains(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

void check_replays(const std::string& model, const MaskReport& report) {
  REQUIRE(report.verdict == Verdict::Violated);
  const Leak leak = report.leak.value_or(Leak());
  CHECK(leak.output_position < leak.input_position);
  CHECK(leak.output_element / 2 == leak.output_position);
  for (std::size_t i = 0; i < leak.input.size(); ++i) {
    CHECK((i / 2 == leak.input_position || leak.input[i] == leak.other_input[i]));
  }
  CHECK(example(model).evaluate(leak.input)[leak.output_element] !=
        example(model).evaluate(leak.other_input)[leak.output_element]);
  CHECK(leak.every_execution);
}

/// Empty if any value on the way is not finite.
reference::Tensor finite_outputs(const Network& network, const reference::Tensor& input) {
  const std::vector<reference::Tensor> nodes = reference::run_nodes(network.graph, input);
  const bool finite = std::ranges::all_of(nodes, [](const reference::Tensor& node) {
    return std::ranges::all_of(node, [](long double value) { return std::isfinite(value); });
  });
  return finite ? nodes[network.last()] : reference::Tensor();
}

TEST_CASE("an output of a random network ignores every input past its latest position") {
  std::uint64_t tested = 0;
  for (std::uint64_t seed = 0; seed < soundness::seeds(3000); ++seed) {
    soundness::Random random(seed);
    const Network network = soundness::random_network({soundness::Magnitudes::Ordinary, 4}, random);
    std::vector<Position> positions(network.lower.size());
    std::iota(positions.begin(), positions.end(), 0);
    random.shuffle(positions);
    const std::vector<Position> latest = Dependence(network.graph, positions, {}).of_outputs();
    reference::Tensor input = network.sample(random);
    const reference::Tensor before = finite_outputs(network, input);
    const auto first_changed = static_cast<Position>(random.below(positions.size()));
    for (std::size_t i = 0; i < input.size(); ++i) {
      input[i] += positions[i] >= first_changed ? random.between(0.1, 1) : 0;
    }
    const reference::Tensor after = finite_outputs(network, input);
    for (std::size_t j = 0; j < std::min(before.size(), after.size()); ++j) {
      if (latest[j] < first_changed) {
        REQUIRE_MESSAGE(before[j] == after[j], "seed ", seed, "\n", network.describe());
        REQUIRE((latest[j] != kAlwaysZero || before[j] == 0));
        ++tested;
      }
    }
  }
  CHECK(tested > soundness::seeds(1000));
}

TEST_CASE("causal and future masks are named, and each is the other's complement") {
  const Mask causal = masks(example("causal_mask"), std::nullopt).masks.at(0);
  const Mask future = masks(example("future_mask"), std::nullopt).masks.at(0);
  CHECK(causal.kind == Mask::Kind::Hard);
  CHECK(causal.pattern == Mask::Pattern::Causal);
  CHECK(causal.grid == std::vector<std::string>{"o...", "oo..", "ooo.", "oooo"});
  CHECK(future.pattern == Mask::Pattern::Future);
  CHECK(future.grid == std::vector<std::string>{".ooo", "..oo", "...o"});
  CHECK(causal.real_leak == 0);
}

TEST_CASE("a hard causal mask is proved with a region, without one, and in real arithmetic") {
  const MaskReport structural = masks(example("causal_attention"), 1);
  CHECK(structural.verdict == Verdict::Verified);
  CHECK(structural.assumes_finite);
  Options real;
  real.semantics = Semantics::Real;
  for (const Options& options : {Options(), real}) {
    const MaskReport report = over("causal_attention", "lower -2\nupper 2", options);
    CHECK(report.verdict == Verdict::Verified);
    CHECK(!report.assumes_finite);
    CHECK(report.real_leak == 0);
  }
}

TEST_CASE("a region in which scores may overflow is not proved causal") {
  const MaskReport report = over("causal_attention", "lower -1e22\nupper 1e22");
  CHECK(report.verdict == Verdict::Unknown);
  CHECK(contains(report.reason, "may overflow"));
}

TEST_CASE("a mask that is off by one leaks at its softmax") {
  for (const MaskReport& report :
       {over("leaky_attention", "lower -2\nupper 2"), masks(example("leaky_attention"), 1)}) {
    check_replays("leaky_attention", report);
    CHECK(report.masks.at(0).pattern == Mask::Pattern::Other);
    CHECK(report.leak.value_or(Leak()).node == "weights");
  }
}

TEST_CASE("the inputs that show a leak keep to the region's constraints") {
  const Leak leak =
      over("leaky_attention", "lower -2\nupper 2\nassume x[2] + x[3] >= 1").leak.value_or(Leak());
  CHECK(leak.input.at(2) + leak.input.at(3) >= 1);
  CHECK(leak.other_input.at(2) + leak.other_input.at(3) >= 1);
}

TEST_CASE("a soft mask is proved only in float32, and only over a region") {
  const MaskReport report = over("soft_attention", "lower -2\nupper 2");
  CHECK(report.verdict == Verdict::Verified);
  const Mask& mask = report.masks.at(0);
  CHECK(mask.kind == Mask::Kind::Soft);
  CHECK(mask.beating_gap == 1e4);
  CHECK(mask.headroom.value_or(0) > 9990);
  CHECK(report.real_leak > 0);
  CHECK(report.real_leak < 1e-25);

  Options real;
  real.semantics = Semantics::Real;
  real.timeout_seconds = 0.2;
  CHECK(over("soft_attention", "lower -2\nupper 2", real).verdict == Verdict::Unknown);
  real.semantics = Semantics::Float32;
  CHECK(masks(example("soft_attention"), 1, real).verdict == Verdict::Unknown);
}

/// y = softmax(x with its last score penalized), as three positions.
MaskReport penalized(float last_score, graph::Softmax softmax) {
  Network network({0, 0, last_score - 1}, {0, 0, last_score});
  softmax.width = 3;
  softmax.mask = {{}, {-INFINITY}, {-1000}};
  network.slice(network.then(softmax), 0, 1);
  network.graph.inputs = {{"x", {3}, 0, 3}};
  network.graph.outputs = {{"y", {1}, 0, 1}};
  const spec::Query box = box_of(network);
  return check_masks(network.graph, {network.graph, plan::Layout::Host}, &box, 0, {});
}

TEST_CASE("a soft mask is cut at the vanishing gap and no sooner") {
  CHECK(penalized(889, {}).verdict == Verdict::Verified);
  CHECK(penalized(891, {}).verdict == Verdict::Unknown);
  CHECK(penalized(995, {}).real_leak >= std::exp(-5.0) / (1 + std::exp(-5.0)));
  CHECK(penalized(995, {}).verdict == Verdict::Violated);
}

TEST_CASE("a spelled-out softmax also needs the blocked score itself to vanish") {
  // The gap is 150, but without the maximum subtracted exp(-100) is not 0.
  Network network({50, 899}, {50, 900});
  graph::Softmax softmax;
  softmax.width = 2;
  softmax.mask = {{}, {-1000}};
  for (const bool spelled_out : {false, true}) {
    softmax.spelled_out = spelled_out;
    network.add(softmax, {0}, 2);
    const spec::Query box = box_of(network);
    const MaskReport report =
        check_masks(network.graph, {network.graph, plan::Layout::Host}, &box, std::nullopt, {});
    CHECK(report.masks.at(0).vanishes == !spelled_out);
  }
}

TEST_CASE("a fully masked row is named, unless the graph guards it") {
  for (const bool guards : {false, true}) {
    Network network({0, 0}, {1, 1});
    graph::Softmax softmax;
    softmax.width = 2;
    softmax.mask = {{-INFINITY}, {-INFINITY}};
    softmax.guards_empty_rows = guards;
    network.then(softmax);
    network.graph.inputs = network.graph.outputs = {{"x", {2}, 0, 2}};
    const MaskReport report =
        check_masks(network.graph, {network.graph, plan::Layout::Host}, nullptr, 0, {});
    CHECK(report.verdict == (guards ? Verdict::Verified : Verdict::Unknown));
    CHECK(contains(report.reason, "fully masked") == !guards);
    CHECK(report.masks.at(0).empty_rows == 1);
  }
}

TEST_CASE("a convolution is causal when padded on the left, and is blamed when it is not") {
  for (const std::uint32_t padding : {2U, 1U}) {
    Network network(std::vector(6, -1.0F), std::vector(6, 1.0F));
    const auto convolve = [&](std::uint32_t left) {
      core::Geometry geometry;
      geometry.x = {.input = 6, .output = 6, .taps = 3, .padding = left};
      return network.then(graph::Linear{geometry, std::make_shared<std::vector<float>>(3, 0.5F)});
    };
    convolve(2);
    const graph::NodeId middle = convolve(padding);
    network.graph.nodes[middle].name = "middle";
    convolve(2);
    network.graph.inputs = network.graph.outputs = {{"x", {6}, 0, 6}};
    const MaskReport report =
        check_masks(network.graph, {network.graph, plan::Layout::Host}, nullptr, 0, {});
    CHECK(report.verdict == (padding == 2 ? Verdict::Verified : Verdict::Violated));
    CHECK(report.leak.value_or(Leak()).node == std::string(padding == 2 ? "" : "middle"));
  }
}

TEST_CASE("an axis without positions is refused") {
  for (const std::size_t axis : {0, 3}) {
    testing::check_refused([&] { masks(example("causal_attention"), axis); }, "no input has");
  }
  testing::check_refused([] { masks(testing::test_model("gated"), 1); }, "give a region");
}

TEST_CASE("verifying warns of a soft mask that is beaten, and of no other") {
  const Outcome beaten = verify(example("soft_mask"), example_region("scores"));
  CHECK(contains(beaten.warnings.at(0), "soft mask at node `y` is beaten"));
  CHECK(verify(example("hard_mask"), example_region("scores")).warnings.empty());
  CHECK(verify(example("soft_mask"), example_region("tokens")).warnings.empty());
}

}  // namespace
}  // namespace onnxverify::analysis
