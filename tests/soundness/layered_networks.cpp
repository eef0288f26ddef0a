// Networks like those that people train, where bounds need more than one rule at a time.
#include <algorithm>

#include "soundness/networks.h"

namespace onnxverify::soundness {
namespace {

std::vector<float> unit_numbers(Random& random, std::size_t count) {
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return static_cast<float>(random.between(-1, 1)); });
  return values;
}

}  // namespace

Network layered_network(Random& random) {
  std::vector<float> lower = unit_numbers(random, random.pick({2U, 3U, 12U, 14U}));
  std::vector<float> upper = lower;
  std::ranges::for_each(upper, [&](float& end) { end += lower.size() < 4 ? 1.5F : 0.4F; });
  Network network(lower, upper);
  const auto function =
      random.pick({core::Function::Relu, core::Function::Relu, core::Function::Relu,
                   core::Function::Tanh, core::Function::Gelu});
  for (std::uint32_t layers = random.from(1, 3); layers > 0; --layers) {
    const graph::NodeId before = network.last();
    network.dense(before, unit_numbers(random, 6 * network.size(before)));
    const std::vector<float> bias = unit_numbers(random, 6);
    network.then(graph::Shift{{{bias.begin(), bias.end()}}});
    network.then(core::Activation{function});
    if (before != 0 && random.one_in(3)) {
      network.add(graph::Add{}, {network.last(), before}, 6);
    }
  }
  network.dense(network.last(), unit_numbers(random, 6 * 3));
  return network;
}

Network normalized_network(Random& random) {
  std::vector<float> lower = unit_numbers(random, random.pick({2U, 3U, 5U, 12U}));
  std::vector<float> upper = lower;
  const auto side = static_cast<float>(random.pick({0.1, 0.3, 0.6}) / std::sqrt(lower.size()));
  std::ranges::for_each(upper, [side](float& end) { end += side; });
  Network network(lower, upper);
  const std::uint32_t width = random.pick({3U, 6U, 12U});
  for (std::uint32_t blocks = random.from(1, 3); blocks > 0; --blocks) {
    const graph::NodeId before = network.last();
    network.dense(before, unit_numbers(random, 12 * network.size(before)));
    network.then(graph::Normalize{width, !random.one_in(4), random.pick({0.0F, 1e-5F, 0.05F})});
    if (!random.one_in(4)) {
      const std::vector<float> bias = unit_numbers(random, 12);
      network.then(graph::Shift{{{bias.begin(), bias.end()}}});
    }
    if (before != 0 && random.one_in(3)) {
      network.add(graph::Add{}, {network.last(), before}, 12);
    }
    network.then(random.one_in(2) ? core::Activation{}
                                  : random.pick<core::Activation>(
                                        {{core::Function::Gelu},
                                         {core::Function::Abs},
                                         {core::Function::LeakyRelu, false, 0.1F},
                                         {core::Function::Clip, false, -0.5F, 0.75F},
                                         {core::Function::HardSigmoid, false, 0.5F, 0.25F}}));
  }
  network.dense(network.last(), unit_numbers(random, 12 * 3));
  return network;
}

}  // namespace onnxverify::soundness
