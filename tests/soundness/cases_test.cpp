// Networks made to exhaust one allowance each, which chance would seldom draw.
#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "soundness/audit.h"

namespace onnxverify::soundness {
namespace {

using graph::NodeId;

/// Added to 1 in float32, this is lost, and a little more counts double.
constexpr float kAbsorbed = 0.99F * 0x1p-24F;
constexpr float kDoubled = 1.01F * 0x1p-24F;

void check(const Network& network) {
  Coverage coverage{};
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    Random random(seed);
    const std::string failure = audit(network, random, 36, 48, coverage);
    REQUIRE_MESSAGE(failure.empty(), failure);
  }
}

/// `first`, then `count` of `rest`.
std::vector<float> followed(std::vector<float> first, std::size_t count, float rest) {
  first.resize(first.size() + count, rest);
  return first;
}

graph::Sum sum_of_all(std::uint32_t count) {
  graph::Sum sum = {count, std::vector<std::uint32_t>(count)};
  std::iota(sum.index.begin(), sum.index.end(), 0);
  return sum;
}

graph::Softmax softmax_of(std::uint32_t width, std::vector<graph::MaskEntry> mask = {}) {
  graph::Softmax softmax;
  softmax.width = width;
  softmax.mask = std::move(mask);
  return softmax;
}

TEST_CASE("a sum that cancels may be joined term by term with a longer one") {
  Network network(followed({1, -1}, 60, 1));
  const NodeId cancelling = network.dense(network.slice(0, 0, 2), {1, 1});
  const NodeId longer = network.dense(network.slice(0, 2, 60), followed({}, 60, 0x1p-24F));
  SUBCASE("directly") {
    network.add(graph::Add{}, {cancelling, longer}, 1);
  }
  SUBCASE("through a movement") {
    network.add(graph::Add{}, {network.slice(cancelling, 0, 1), longer}, 1);
  }
  check(network);
}

TEST_CASE("a skip or a shift meets every rounding of the sum that it joins") {
  Network network(followed({1}, 60, 0x1p-24F));
  const NodeId skip = network.slice(0, 0, 1);
  const NodeId sum = network.add(sum_of_all(60), {network.slice(0, 1, 60)}, 1);
  SUBCASE("before") {
    network.add(graph::Add{}, {skip, sum}, 1);
  }
  SUBCASE("after") {
    network.add(graph::Add{}, {sum, skip}, 1);
  }
  SUBCASE("a shift") {
    network.then(graph::Shift{{{1}}});
  }
  SUBCASE("a mask") {
    network.add(graph::Concat{}, {sum, network.add(graph::Constant{{1000}, {}}, {}, 1)}, 2);
    network.lower = network.upper = followed({1}, 60, 0x1p-14F);
    network.then(softmax_of(2, {{1000}, {}}));
  }
  check(network);
}

TEST_CASE("terms that cancel in the order written may overflow in another") {
  Network network({3e38F, -3e38F, 1e38F});
  const NodeId third = network.slice(0, 2, 1);
  const NodeId second = network.slice(0, 1, 1);
  const NodeId pair = network.add(graph::Add{}, {network.slice(0, 0, 1), second}, 1);
  network.add(graph::Add{}, {pair, third}, 1);
  check(network);
}

TEST_CASE("a LogSoftmax may subtract the maximum and the logarithm together") {
  Network network({1e6F, 1e6F, 1e6F + 1});
  graph::Softmax softmax = softmax_of(3);
  softmax.logarithm = true;
  network.then(softmax);
  check(network);
}

TEST_CASE("merging large coefficients on tiny values is paid for") {
  Network network({1.1e-33F, 1.7e-33F, 1.3e-33F});
  network.add(graph::Concat{}, {0, 0, 0}, 9);
  network.row = {1e30F, 1e30F, 1e30F, 3e22F, 3e22F, 3e22F, 2e22F, 2e22F, 2e22F};
  check(network);
}

TEST_CASE("a subnormal radius widens a constant, also with flush-to-zero") {
  Network network({1});
  network.add(graph::Constant{{2e-38F, 0}, {1e-40F, 1e-40F}}, {}, 2);
  check(network);
}

TEST_CASE("the evaluator's ReLU lets no negative subnormal through") {
  Network network({-1e-40F});
  network.then(core::Activation{});
  check(network);
}

TEST_CASE("a mask that holds NaN or a huge bonus ends in a fault") {
  for (const double offset : {double{NAN}, HUGE_VAL, 3.4028234e38}) {
    Network network({1e29F, 2});
    network.then(softmax_of(2, {{offset}, {}}));
    check(network);
  }
}

TEST_CASE("the verifier's forward sums may absorb every term but the first") {
  Network network(followed({}, 61, 1));
  network.dense(0, followed({1}, 60, kAbsorbed));
  check(network);
}

TEST_CASE("its backward products may too") {
  Network network({1});
  network.dense(0, followed({}, 61, 1));
  network.row = followed({1}, 60, kAbsorbed);
  check(network);
}

TEST_CASE("so may the coefficients that many readers hand back to one neuron") {
  Network network({1});
  std::vector<NodeId> readers(61);
  std::ranges::generate(readers, [&] { return network.dense(0, {1}); });
  network.add(graph::Concat{}, readers, 61);
  network.row = followed({}, 60, kAbsorbed);
  network.row.push_back(1);
  check(network);
}

TEST_CASE("so may a row's constant, layer after layer") {
  Network network({0});
  for (int layer = 0; layer < 40; ++layer) {
    network.then(graph::Shift{{{-kAbsorbed}}});
    network.slice(network.last(), 0, 1);
  }
  network.then(graph::Shift{{{1.5}}});
  check(network);
}

TEST_CASE("so may the sum that ties a row of scores to its denominator") {
  Network network(followed({1000}, 60, 0));
  graph::Softmax softmax = softmax_of(61);
  softmax.logarithm = true;
  network.then(softmax);
  network.row = followed({1}, 60, kAbsorbed);
  check(network);
}

/// The product of a row of ones with a matrix.
Network ones_times(const std::vector<float>& matrix, std::uint32_t depth) {
  const auto size = static_cast<std::uint32_t>(matrix.size());
  Network network(followed(matrix, depth, 1));
  const NodeId ones = network.slice(0, size, depth);
  network.add(graph::Product{{1, 1, depth, size / depth}}, {ones, network.slice(0, 0, size)},
              size / depth);
  return network;
}

TEST_CASE("so may the sums behind a Product's planes") {
  check(ones_times(followed({1}, 200, kAbsorbed), 201));
  std::vector<float> matrix = followed({1}, 63, kAbsorbed);
  matrix.push_back(-1);
  Network network = ones_times(followed(matrix, 63, -kDoubled), 2);
  network.row = followed({}, 64, 1);
  check(network);
}

TEST_CASE("a Product's terms may overflow where its result is 0") {
  Network network({1e20F, 1e20F, 1e20F, -1e20F});
  const NodeId first = network.slice(0, 0, 2);
  network.add(graph::Product{{1, 1, 2, 1}}, {first, network.slice(0, 2, 2)}, 1);
  check(network);
}

TEST_CASE("a Product may underflow before a scale is applied to it") {
  Network network({1e-25F, 1e-15F});
  const NodeId first = network.slice(0, 1, 1);
  network.slice(0, 0, 1);
  network.add(graph::Product{}, {first, network.then(graph::Scale{{{1e15F}}})}, 1);
  check(network);
}

TEST_CASE("a Product pays for the roundings of its operand") {
  Network network({1.1F});
  network.add(graph::Product{{}, 4}, {0, 0}, 1);
  check(network);
}

TEST_CASE("an overflow of float32 is a fault in double too") {
  Network network({3e38F});
  network.add(graph::Add{}, {0, 0}, 1);
  check(network);
}

TEST_CASE("the chord of a Max touches it at both ends") {
  for (const float rival : {0.0F, 1000.3F, -77.7F}) {
    for (const float below : {1e-3F, 0.37F}) {
      Network network({rival - below, rival}, {rival + 1.1F, rival});
      network.add(graph::Max{2, {0, 1}}, {0}, 1);
      check(network);
    }
  }
}

TEST_CASE("a small penalty rounds a large score") {
  Network network({1e6F, 1e6F});
  network.then(softmax_of(2, {{-3}, {}}));
  check(network);
}

TEST_CASE("without the maximum subtracted, a weight that matters may underflow") {
  Network network({-59, -90});
  graph::Softmax softmax = softmax_of(2);
  softmax.spelled_out = true;
  network.then(softmax);
  check(network);
}

TEST_CASE("a large bias meets both roundings of x * g + (bias - mean * g)") {
  Network network({1, 2, 4});
  network.then(graph::Normalize{3, true, 1e-5F});
  network.then(graph::Shift{{{1e4}}});
  check(network);
}

}  // namespace
}  // namespace onnxverify::soundness
