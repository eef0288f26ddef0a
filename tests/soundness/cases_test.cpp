// Networks made to exhaust one allowance each, which chance would seldom draw.
#include <doctest/doctest.h>

#include <numeric>

#include "soundness/audit.h"

namespace onnxverify::soundness {
namespace {

using graph::NodeId;

void check(const Network& network) {
  Coverage coverage{};
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    Random random(seed);
    const std::string failure = audit(network, random, 48, 16, coverage);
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

TEST_CASE("a sum that cancels may be joined term by term with a longer one") {
  Network network(followed({1, -1}, 60, 1));
  const NodeId cancelling = network.dense(network.slice(0, 0, 2), {1, 1});
  const NodeId longer = network.dense(network.slice(0, 2, 60), followed({}, 60, 0x1p-24F));
  network.add(graph::Add{}, {cancelling, longer}, 1);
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
    graph::Softmax softmax;
    softmax.width = 2;
    softmax.mask = {{1000}, {}};
    network.then(softmax);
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
  graph::Softmax softmax;
  softmax.width = 3;
  softmax.logarithm = true;
  network.then(softmax);
  check(network);
}

TEST_CASE("merging large coefficients on tiny values is paid for") {
  Network network({1.1e-33F, 1.7e-33F, 1.3e-33F});
  network.add(graph::Concat{}, {0, 0, 0}, 9);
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
    graph::Softmax softmax;
    softmax.width = 2;
    softmax.mask = {{offset}, {}};
    network.then(softmax);
    check(network);
  }
}

}  // namespace
}  // namespace onnxverify::soundness
