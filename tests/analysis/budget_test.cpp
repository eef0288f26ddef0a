#include "analysis/budget.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "analysis/difference_pass.h"
#include "analysis/stages.h"
#include "api/problem.h"
#include "api/samples.h"
#include "sdp/second_order.h"
#include "soundness/execution.h"
#include "soundness/networks.h"

namespace onnxverify::analysis {
namespace {

using soundness::Magnitudes;
using soundness::Network;
using soundness::Random;
using Values = reference::Tensor;

Budget budget_of(const Network& network) {
  Options options;
  options.threads = 1;
  const plan::CompiledPlan compiled(network.graph, plan::Layout::Host);
  return find_budget(network.graph, compiled, box_of(network).cases, options);
}

Values executed(const graph::Graph& graph, const Values& input, std::uint32_t run, Random& random) {
  const soundness::Style style = {.adversary = run % 3 != 0, .folds = run % 2 != 0};
  return soundness::execute(graph, input, style, random)[graph.output];
}

/// The largest part of its budget that an output uses. NaN counts as all of it, and more.
double used_part(const Budget& found, const Values& one, const Values& other) {
  long double most = 0;
  for (std::size_t j = 0; j < one.size(); ++j) {
    const long double error = std::abs(one[j] - other[j]);
    most = std::max(most, error <= found.error[j] ? (error > 0 ? error / found.error[j] : 0) : 2);
  }
  return static_cast<double>(most);
}

/// A real point of the box that rounds to `input`.
Values unrounded(const Network& network, Values input, Random& random) {
  for (std::size_t i = 0; i < input.size(); ++i) {
    const long double moved = input[i] * (1 + random.sign() * 0x1p-26L);
    input[i] = std::clamp<long double>(moved, network.lower[i], network.upper[i]);
  }
  return input;
}

void check_random_networks(const soundness::Recipe& recipe, std::uint64_t count) {
  std::set<std::string> primitives;
  for (std::uint64_t seed = 0; seed < soundness::seeds(count); ++seed) {
    Random random(seed);
    const Network network = soundness::random_network(recipe, random);
    const Budget found = budget_of(network);
    double used = 0;
    for (std::uint32_t run = 0; run < 12 && found.reason.empty(); ++run) {
      const Values input = network.sample(random);
      used = std::max(used,
                      used_part(found, executed(network.graph, input, run, random),
                                reference::run(network.graph, unrounded(network, input, random))));
    }
    CHECK_MESSAGE(used <= 1, "seed ", seed, "\n", network.describe());
    for (const LayerBudget& layer : found.layers) {
      primitives.insert(layer.primitive);
    }
  }
  CHECK(primitives == std::set<std::string>{"Activation", "Add", "ArgMax", "Constant", "Conv",
                                            "Dense", "Input", "Max", "Normalize", "Product",
                                            "ScaleShift", "Softmax", "Sum"});
}

TEST_CASE("every execution of a random network is within its budget") {
  check_random_networks({Magnitudes::Ordinary, 8}, 1000);
  check_random_networks({Magnitudes::Uneven, 5}, 1000);
  check_random_networks({Magnitudes::Extreme, 4}, 1500);
}

/// The same network behind x + c, where the real and the executed c are any two within `radius`.
Network behind_noise(const Network& network, float radius) {
  Network noisy(network.lower, network.upper);
  const std::size_t size = network.lower.size();
  const graph::NodeId noise =
      noisy.add(graph::Constant{std::vector(size, 0.0F), std::vector(size, radius)}, {}, size);
  const graph::NodeId offset = noisy.add(graph::Add{}, {0, noise}, size);
  for (graph::NodeId id = 1; id <= network.last(); ++id) {
    graph::Node node = network.graph.nodes[id];
    for (graph::NodeId& input : node.inputs) {
      input += offset;
    }
    noisy.add(node.operation, node.inputs, node.size);
  }
  return noisy;
}

/// A large inherited error dwarfs each layer's rounding, so this tests the Jacobians alone. Returns
/// how many networks used half of their budget.
template <class Draw>
std::uint64_t check_inherited_errors(std::uint64_t count, Draw draw) {
  std::uint64_t close_calls = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    Random random(seed);
    const Network network = draw(random);
    const float radius = random.pick({0x1p-12F, 0x1p-7F, 0x1p-3F});
    const Budget found = budget_of(behind_noise(network, radius));
    double used = 0;
    for (std::uint32_t run = 0; run < 24 && found.reason.empty(); ++run) {
      Values real = network.sample(random);
      Values input = real;
      for (std::size_t i = 0; i < real.size(); ++i) {
        const float step = static_cast<float>(random.sign()) * radius;
        input[i] = static_cast<float>(input[i]) + step;
        real[i] -= step;
      }
      used = std::max(used, used_part(found, executed(network.graph, input, 0, random),
                                      reference::run(network.graph, real)));
    }
    CHECK_MESSAGE(used <= 1, "seed ", seed, "\n", network.describe());
    close_calls += used > 0.5 ? 1 : 0;
  }
  return close_calls;
}

TEST_CASE("an inherited error is within the budget, however large it is") {
  const std::uint64_t count = soundness::seeds(2000);
  const auto draw = [](Random& random) {
    return soundness::random_network({Magnitudes::Ordinary, 3}, random);
  };
  CHECK(check_inherited_errors(count, draw) > count / 3);
}

TEST_CASE("an inherited error is within the budget behind normalizations whose gains vary") {
  const std::uint64_t count = soundness::seeds(400);
  CHECK(check_inherited_errors(count, soundness::normalized_network) > count / 10);
}

/// Whether what is left of `own`, past the stage's terms and noise, is within its doubts.
bool keeps_to(const Stage& stage, std::span<const Values> before, const Values& terms,
              const Values& own) {
  for (std::size_t first = 0; first < own.size(); first += stage.width) {
    const long double doubt = stage.doubt.empty() ? 0 : stage.doubt[first / stage.width];
    long double left = 0;
    long double source = 0;
    for (std::size_t j = first; j < first + stage.width; ++j) {
      left = std::hypot(left, std::max(std::abs(own[j] - terms[j]) - stage.noise[j], 0.0L));
      source = doubt > 0 ? std::hypot(source, before[stage.source][j]) : 0;
    }
    if (!(left <= doubt * source)) {
      return false;
    }
  }
  return true;
}

/// Whether two runs, node by node, differ as every stage says.
bool keep_to(std::span<const Stage> stages, const plan::CompiledPlan& compiled,
             std::span<const Values> run, std::span<const Values> real) {
  std::vector<Values> differences;
  for (std::size_t s = 0; s < stages.size(); ++s) {
    Values terms(stages[s].rows.size());
    for (std::size_t j = 0; j < terms.size(); ++j) {
      for (const Stage::Term& term : stages[s].rows[j]) {
        terms[j] += term.weight * differences[term.stage][term.neuron];
      }
    }
    Values own = terms;
    if (s + 1 == stages.size() || stages[s + 1].layer != stages[s].layer) {
      const graph::NodeId node = compiled.node(stages[s].layer);
      std::ranges::transform(run[node], real[node], own.begin(), std::minus());
    }
    if (!keeps_to(stages[s], differences, terms, own)) {
      return false;
    }
    differences.push_back(std::move(own));
  }
  return true;
}

/// Far sharper than the budget, in which one layer's room hides another's fault.
bool check_stages(const Network& plain, Random& random) {
  const float radius = random.pick({0.0F, 0x1p-12F, 0x1p-7F});
  Network network = behind_noise(plain, radius);
  const plan::CompiledPlan compiled(network.graph, plan::Layout::Host);
  Options options;
  options.threads = 1;
  const proof::Context context(compiled, options);
  proof::Crown<double> crown(context, 1);
  crown.set_box(box_of(network).cases[0]);
  sdp::SecondOrder second_order(crown);
  if (!second_order.propagate()) {
    return false;
  }
  DifferencePass boxes(context, crown.forward());
  std::vector<LayerBudget> layers(context.plan().layer_count());
  if (!boxes.run(layers)) {
    return false;
  }
  const std::vector<Stage> stages = make_stages(boxes, second_order.symbols());
  const auto with_noise = [&] {
    graph::Constant noise = {std::vector<float>(network.lower.size()), {}};
    std::ranges::generate(noise.values, [&] { return static_cast<float>(random.sign()) * radius; });
    graph::Graph graph = network.graph;
    graph.nodes[1].operation = std::move(noise);
    return graph;
  };
  bool holds = true;
  for (std::uint32_t run = 0; run < 12; ++run) {
    const Values input = network.sample(random);
    const std::vector<Values> real = reference::run_nodes(with_noise(), input);
    holds = holds && keep_to(stages, compiled,
                             soundness::execute(with_noise(), input, {run % 2 == 0}, random), real);
  }
  CHECK_MESSAGE(holds, network.describe());
  return true;
}

TEST_CASE("each layer's difference keeps to its stage") {
  const std::uint64_t count = soundness::seeds(600);
  std::uint64_t checked = 0;
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    const Network network = seed % 3 == 0
                                ? soundness::normalized_network(random)
                                : soundness::random_network({Magnitudes::Ordinary, 5}, random);
    checked += check_stages(network, random) ? 1 : 0;
  }
  CHECK(checked > count / 2);
}

TEST_CASE("a normalization passes an error on at its largest gain") {
  constexpr float kRadius = 0x1p-10F;
  Network network({0, 1}, {0, 2});
  network.then(graph::Normalize{2, false, 0});
  CHECK(used_part(budget_of(behind_noise(network, kRadius)),
                  reference::run(network.graph, {kRadius, 1}),
                  reference::run(network.graph, {-kRadius, 1})) <= 1);
}

TEST_CASE("outputs that do not depend on the input have a budget too") {
  Network network(std::vector(50000, 0.0F), std::vector(50000, 1.0F));
  network.add(graph::Constant{{1, 2}, {0, 0.25}}, {}, 2);
  const Budget found = budget_of(network);
  CHECK(found.error[0] < 1e-20);
  CHECK((found.error[1] >= 0.5 && found.error[1] < 0.501));
  CHECK(found.layers.at(0).error < 1e-7);
}

TEST_CASE("a penalty on every key rounds the scores, and the budget covers that") {
  Network network({0, 0}, {0.1F, 0.1F});
  graph::Softmax softmax;
  softmax.width = 2;
  softmax.mask = {{-1e4}, {-1e4}};
  network.then(softmax);
  // Floats near 1e4 are 2^-10 apart, so this score is lost.
  const Values input = {0x1p-12F, 0};
  CHECK(used_part(budget_of(network), {0.5, 0.5}, reference::run(network.graph, input)) <= 1);
}

TEST_CASE("a penalty that rounds moves its own weight and the others") {
  for (const float rival : {0.0F, 8.0F}) {
    const auto with_penalty = [&](double penalty) {
      Network network({rival, 1e4});
      graph::Softmax softmax;
      softmax.width = 2;
      softmax.logarithm = true;
      softmax.mask = {{0}, {penalty}};
      network.then(softmax);
      return network;
    };
    // Two penalties, whose sum is -1e4 in float32.
    const Network real = with_penalty(-1e4 - 0x1p-12);
    CHECK(used_part(budget_of(real), reference::run(with_penalty(-1e4).graph, {rival, 1e4}),
                    reference::run(real.graph, {rival, 1e4})) <= 1);
  }
}

TEST_CASE("an error in one score moves the other weights at that score's largest weight") {
  constexpr float kRadius = 0x1p-10F;
  Network network({0, -5}, {0, -2});
  const graph::NodeId noise = network.add(graph::Constant{{0, 0}, {0, kRadius}}, {}, 2);
  network.add(graph::Add{}, {0, noise}, 2);
  graph::Softmax softmax;
  softmax.width = 2;
  network.then(softmax);
  Network plain({0, 0});
  plain.then(softmax);
  CHECK(used_part(budget_of(network), reference::run(plain.graph, {0, -2 + kRadius}),
                  reference::run(plain.graph, {0, -2 - kRadius})) <= 1);
}

TEST_CASE("a layer with narrow bounds still passes on an error that its slope cancels later") {
  Network network({-0.875});
  const graph::NodeId relu = network.then(core::Activation{});
  const graph::NodeId half = network.add(graph::Scale{{{0.5}}}, {0}, 1);
  network.add(graph::Add{true}, {relu, half}, 1);
  CHECK(used_part(budget_of(behind_noise(network, 1)), reference::run(network.graph, {-1.875}),
                  reference::run(network.graph, {0.125})) <= 1);
}

TEST_CASE("errors that cancel in the Jacobian are not multiplied layer by layer") {
  // Forty turns by 45 degrees: absolute weights would multiply the first error by a million.
  constexpr float kHalfRoot = 0.70710678F;
  Network network({1, 1}, {1, 1});
  for (int turn = 0; turn < 40; ++turn) {
    network.dense(network.last(), {kHalfRoot, kHalfRoot, -kHalfRoot, kHalfRoot});
  }
  CHECK(std::ranges::max(budget_of(network).error) < 1e-4);
}

const LayerBudget& layer_of(const Budget& found, const std::string& primitive) {
  const auto layer = std::ranges::find(found.layers, primitive, &LayerBudget::primitive);
  REQUIRE(layer != found.layers.end());
  return *layer;
}

TEST_CASE("relu(BN(v)) reports its rounding apart from a shift far under the closed form") {
  const Verifier verifier(testing::example("norm_relu"), testing::example_region("image"));
  const Budget found = budget(verifier);
  const LayerBudget& norm = layer_of(found, "Normalize");
  const LayerBudget& relu = layer_of(found, "Activation");
  // With abs(gamma) <= 1 and abs(v) <= A, the closed form is at least this, its value at A = 1.
  const double epsilon = 1e-5;
  const double e1 = layer_of(found, "Conv").error;
  const double closed_form = 2 * e1 / std::sqrt(epsilon) + 8 * e1 / std::pow(epsilon, 1.5);
  CHECK(norm.rounding > 0);
  CHECK(norm.input_shift > e1 / 2);
  CHECK(norm.error <= 1.001 * (norm.rounding + norm.input_shift));
  CHECK(1000 * relu.error < closed_form);
  CHECK(relu.rounding < 1e-30);
  CHECK(relu.error <= 1.001 * layer_of(found, "ScaleShift").error);
}

TEST_CASE("without a floor on the variance there is no budget, and the answer says why") {
  const Verifier verifier(testing::example("norm_relu"),
                          Region::from_text("lower -100\nupper 100"));
  const Budget found = budget(verifier);
  CHECK(found.reason.find("`bn1`: no floor on the variance") != std::string::npos);
  CHECK(found.error == std::vector<double>(32, INFINITY));
}

TEST_CASE("the budget composes through a residual block and an MBConv block") {
  for (const char* name : {"identity_block", "mbconv_block"}) {
    CAPTURE(name);
    const Verifier verifier(testing::example(name), testing::example_region("image"));
    const Budget found = budget(verifier);
    const api::Problem& problem = verifier.problem();
    const std::vector<float> center = problem.region()->central_point(problem.region()->cases()[0]);
    const Values input(center.begin(), center.end());
    Random random(0);
    for (std::uint32_t run = 0; run < 12; ++run) {
      CHECK(used_part(found, executed(problem.graph(), input, run, random),
                      reference::run(problem.graph(), input)) <= 1);
    }
    CHECK(std::ranges::max(found.error) < 1e-3 * found.largest_output);
    double shares = 0;
    for (const LayerBudget& layer : found.layers) {
      shares += layer.rounding_share + layer.slope_share;
    }
    CHECK(shares == doctest::Approx(1));
  }
}

TEST_CASE("the budget through six stacked normalizations is under 1% of the outputs" *
          doctest::skip(testing::kIsSanitized)) {
  Options options;
  options.timeout_seconds = INFINITY;
  const Budget found = budget(
      {testing::example("trained/resnet_in_gn"), testing::example_region("trained/resnet_in_gn")},
      options);
  // CROWN alone loses the floor of the fifth variance here, and the outputs reach 9.7.
  CHECK(found.largest_output < 14);
  CHECK(std::ranges::max(found.error) < 0.09);
}

TEST_CASE("without time the budget is looser, and says so") {
  const Verifier verifier(testing::example("identity_block"), testing::example_region("image"));
  Options hurried;
  hurried.timeout_seconds = 0;
  const Budget loose = budget(verifier, hurried);
  CHECK(loose.warnings.size() == 1);
  CHECK(std::ranges::max(loose.error) > std::ranges::max(budget(verifier).error));
}

}  // namespace
}  // namespace onnxverify::analysis
