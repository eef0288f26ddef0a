// That search finds what is there to find. That it never finds more is for the soundness tests.
#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <numeric>
#include <stdexcept>

#include "search/gradients.h"
#include "search/networks.h"
#include "search/tighten.h"
#include "search/verify.h"

namespace onnxverify::testing {
namespace {

using core::Function;

Outcome solve(const graph::Graph& graph, double radius, double limit, Options options = {}) {
  options.threads = options.threads == 0 ? 1 : options.threads;
  return search::verify(plan::CompiledPlan(graph, plan::Layout::Host),
                        first_output_below(graph, radius, limit), options);
}

Options with(Method method) {
  Options options;
  options.method = method;
  return options;
}

graph::Graph two_hidden_layers(std::uint32_t inputs, Function function) {
  return Stack(inputs).dense(12).activation(function).dense(12).activation(function).dense(1).graph;
}

/// Just above the greatest output that the attack and the search can reach.
double tight_limit(const graph::Graph& graph, double radius) {
  double limit = -100;
  for (int round = 0; round < 100; ++round) {
    const Outcome outcome = solve(graph, radius, limit);
    if (!outcome.counterexample) {
      break;
    }
    limit = outcome.counterexample->output[0] + 0.02;
  }
  return limit;
}

TEST_CASE("each method is tighter than the one before it") {
  for (const Function function : {Function::Relu, Function::Tanh}) {
    const graph::Graph graph = two_hidden_layers(6, function);
    const double intervals = solve(graph, 1, 0, with(Method::Intervals)).upper[0];
    const double crown = solve(graph, 1, 0, with(Method::Crown)).upper[0];
    CHECK(crown < intervals);
    CHECK(solve(graph, 1, 0, with(Method::AlphaCrown)).upper[0] < crown);
  }
}

TEST_CASE("splitting proves what no single bound can") {
  const std::array<std::pair<std::uint32_t, const char*>, 2> kinds = {
      {{3, "input splitting"}, {16, "activation splitting"}}};
  for (const auto& kind : kinds) {
    const graph::Graph graph = two_hidden_layers(kind.first, Function::Relu);
    const double limit = tight_limit(graph, 1);
    CHECK(solve(graph, 1, limit, with(Method::AlphaCrown)).verdict == Verdict::Unknown);
    const Outcome outcome = solve(graph, 1, limit);
    CHECK(outcome.verdict == Verdict::Verified);
    CHECK(outcome.method == kind.second);
    CHECK(outcome.margin.value_or(0) > 0);
    CHECK(solve(graph, 1, limit).subproblems == outcome.subproblems);

    Options cramped;
    cramped.memory_bytes = 1;
    cramped.threads = 3;
    CHECK(solve(graph, 1, limit, cramped).verdict == Verdict::Verified);
  }
}

double rows_to_tighten(const graph::Graph& graph) {
  const plan::CompiledPlan compiled(graph, plan::Layout::Host);
  const Options options;
  const search::Context context(compiled, options);
  search::Crown<float> crown(context, 1);
  crown.set_box(first_output_below(graph, 1, 0).cases[0]);
  REQUIRE(crown.propagate());
  search::Tuner tuner(crown);
  tuner.adopt_bounds();
  return tuner.rows_to_tighten();
}

TEST_CASE("the cost of tightening counts the inputs of products, and nothing before a slot") {
  const auto first_layer = [] { return Stack(16).dense(4).activation(); };
  CHECK(rows_to_tighten(first_layer().dense(64).dense(1).graph) == 0);
  const double rows = rows_to_tighten(
      first_layer().dense(64).then(graph::Product{{1, 8, 8, 8}, 0}, 64, 2).dense(1).graph);
  // Two ends for each of 64 neurons, each through a part of the network.
  CHECK((rows > 16 && rows < 128));
}

TEST_CASE("a Max is split by its winner") {
  std::vector<std::uint32_t> groups(16);
  std::iota(groups.begin(), groups.end(), 0);
  const graph::Graph graph =
      Stack(16).dense(16).then(graph::Max{4, groups}, 4).dense({1, 2, 1, 3}, {0}).graph;
  const double limit = tight_limit(graph, 1);
  CHECK(solve(graph, 1, limit, with(Method::AlphaCrown)).verdict == Verdict::Unknown);
  const Outcome outcome = solve(graph, 1, limit);
  CHECK(outcome.verdict == Verdict::Verified);
  CHECK(outcome.method == "activation splitting");
  CHECK(solve(graph, 1, limit - 0.021).verdict == Verdict::Violated);
}

TEST_CASE("a spike a thousandth of the box wide is found") {
  // relu(1 - 1024 * (abs(x - 0.25) + abs(y + 0.5))), which is flat nearly everywhere.
  const graph::Graph graph = Stack(2)
                                 .dense({1, -1, 0, 0, 0, 0, 1, -1}, {-0.25, 0.25, 0.5, -0.5})
                                 .activation()
                                 .dense({-1024, -1024, -1024, -1024}, {1})
                                 .activation()
                                 .graph;
  const Outcome outcome = solve(graph, 1, 0.5);
  CHECK(outcome.verdict == Verdict::Violated);
  CHECK(outcome.counterexample.value_or(Counterexample{}).every_execution);
}

TEST_CASE("an interrupted run keeps the bounds that it has") {
  const graph::Graph graph = two_hidden_layers(16, Function::Relu);
  const std::atomic<bool> stop = true;
  Options options;
  options.interrupt = &stop;
  const Outcome outcome = solve(graph, 1, tight_limit(graph, 1), options);
  CHECK(outcome.verdict == Verdict::Unknown);
  CHECK(outcome.reason == "interrupted");
  CHECK(core::is_finite(outcome.upper[0]));
}

TEST_CASE("gradients agree with differences through every primitive") {
  constexpr std::uint32_t kInputs = 5;
  constexpr float kStep = 0x1p-8F;
  const graph::Graph graph = Stack(kInputs)
                                 .dense(8)
                                 .activation(Function::Tanh)
                                 .then(graph::Normalize{4, true, 0.01F})
                                 .dense(4)
                                 .then(graph::Product{{1, 2, 2, 2}, 0}, 4, 2)
                                 .then(graph::Add{}, 4, 2)
                                 .dense(6)
                                 .then(graph::Softmax{3, false, false, false, {}, 1})
                                 .then(graph::Max{2, {0, 1, 2, 3, 4, 5}}, 3)
                                 .then(graph::Sum{2, {0, 2}}, 1)
                                 .graph;
  const plan::CompiledPlan compiled(graph, plan::Layout::Host);
  const Options options;
  const search::Context context(compiled, options);
  search::Gradients gradients(context, 16);
  // Lane 0 is the point, and lanes 2i + 1 and 2i + 2 lie on either side of it along input i.
  for (std::uint32_t i = 0; i < kInputs; ++i) {
    std::fill_n(gradients.values(0, i), 16, 0.3F * static_cast<float>(i) - 0.5F);
    gradients.values(0, i)[2 * i + 1] += kStep;
    gradients.values(0, i)[2 * i + 2] -= kStep;
  }
  REQUIRE(gradients.run());
  const std::uint32_t output = compiled.view().output_index();
  std::array<search::Gradients::Seed, 1> seeds = {{{output, 0, 0, 1}}};
  gradients.differentiate(seeds);
  for (std::uint32_t i = 0; i < kInputs; ++i) {
    const float slope =
        (gradients.value(output, 0, 2 * i + 1) - gradients.value(output, 0, 2 * i + 2)) /
        (2 * kStep);
    CHECK(slope != 0);
    CHECK(gradients.gradient(i)[0] == doctest::Approx(slope).epsilon(0.02).scale(0.01));
  }
}

TEST_CASE("a parallel loop visits each item once, and hands on an exception") {
  std::vector<std::atomic<int>> visits(1000);
  for (int round = 0; round < 20; ++round) {
    proof::parallel_for(4, visits.size(),
                        [&](std::size_t item, unsigned /*worker*/) { ++visits[item]; });
  }
  CHECK(std::ranges::all_of(visits, [](const auto& count) { return count == 20; }));
  const auto fail = [](std::size_t /*item*/, unsigned /*worker*/) {
    throw std::runtime_error("no");
  };
  CHECK_THROWS_AS(proof::parallel_for(4, 100, fail), std::runtime_error);
}

}  // namespace
}  // namespace onnxverify::testing
