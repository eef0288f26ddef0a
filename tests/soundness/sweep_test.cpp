// The sweep of a convolution against the plain sum, on small whole numbers, where both are exact.
#include <doctest/doctest.h>

#include <algorithm>
#include <vector>

#include "simd/simd_kernels.h"
#include "soundness/random.h"

namespace onnxverify::soundness {
namespace {

constexpr std::uint32_t kLanes = 48;

core::Geometry draw_geometry(Random& random) {
  core::Geometry g;
  g.images = random.from(1, 2);
  for (core::Axis* axis : {&g.y, &g.x}) {
    axis->taps = random.from(1, 4);
    axis->stride = random.from(1, 3);
    axis->padding = random.below(axis->taps + 1);
    axis->input = random.from(2, 7);
    axis->output = random.from(1, 5);
  }
  g.input_channels = random.pick({1U, 2U, 3U, 17U, 35U});
  g.groups = random.one_in(3) ? g.input_channels : 1;
  g.output_channels = g.groups > 1 ? g.groups : random.pick({1U, 5U, 33U});
  return g;
}

struct Side {
  std::vector<float> values;
  std::vector<std::uint32_t> bits;

  Side(std::uint32_t size, Random& random)
      : values(std::size_t{size} * kLanes), bits(core::words_for(size)) {
    std::ranges::generate(values, [&] { return static_cast<float>(random.below(9)) - 4; });
    const std::uint32_t rarity = random.pick({1U, 1U, 1U, 2U, 30U});
    core::set_bit(bits.data(), random.below(size));
    for (std::uint32_t j = 0; j < size; ++j) {
      bits[j / core::kWordBits] |= (random.one_in(rarity) ? 1U : 0U) << (j % core::kWordBits);
    }
  }

  [[nodiscard]] bool has(std::uint32_t j) const { return core::test_bit(bits.data(), j); }
};

/// Calls `visit(input, output, place of the weight)` for every product.
template <class Visit>
void for_each_product(const core::Geometry& g, Visit visit) {
  core::for_each_output(g, [&](core::Position at, std::uint32_t position) {
    core::for_each_source(g, at, [&](std::uint32_t source, std::uint32_t tap) {
      for (std::uint32_t out = 0; out < g.output_channels; ++out) {
        for (std::uint32_t in = 0; in < g.group_inputs(); ++in) {
          visit(source * g.input_channels + out / g.group_outputs() * g.group_inputs() + in,
                position * g.output_channels + out,
                (tap * g.group_inputs() + in) * g.output_channels + out);
        }
      }
    });
  });
}

void check_sweep(const core::Kernels<float>& kernels, const core::Geometry& g, Random& random) {
  const std::uint32_t outputs = g.images * g.y.output * g.x.output * g.output_channels;
  const std::uint32_t inputs = g.images * g.y.input * g.x.input * g.input_channels;
  const bool forwards = random.one_in(2);
  const std::uint32_t targets = forwards ? outputs : inputs;
  const Side source(forwards ? inputs : outputs, random);
  const Side wanted(targets, random);
  Side target(targets, random);
  std::vector<float> weights(std::size_t{g.terms()} * g.output_channels);
  std::ranges::generate(weights, [&] { return static_cast<float>(random.below(7)) - 3; });

  // Backwards, a target that is not active holds 0.
  const auto held = [&] {
    std::vector<float> values = target.values;
    for (std::size_t at = 0; !forwards && at < values.size(); ++at) {
      values[at] = target.has(at / kLanes) ? values[at] : 0;
    }
    return values;
  };
  std::vector<float> expected = held();
  for_each_product(g, [&](std::uint32_t input, std::uint32_t output, std::uint32_t weight) {
    const std::size_t from = forwards ? input : output;
    const std::size_t to = forwards ? output : input;
    for (std::uint32_t lane = 0; source.has(from) && wanted.has(to) && lane < kLanes; ++lane) {
      expected[to * kLanes + lane] += weights[weight] * source.values[from * kLanes + lane];
    }
  });
  kernels.sweep({&g, weights.data(),
                 core::Window(g, (forwards ? wanted : source).bits.data(), outputs), forwards,
                 source.values.data(), source.bits.data(), target.values.data(), wanted.bits.data(),
                 forwards ? nullptr : target.bits.data(), kLanes, random.pick({3U, 32U})});
  CHECK(held() == expected);
}

TEST_CASE("a sweep gives each wanted target its whole sum, in both directions") {
  for (const core::Kernels<float>* kernels : simd::supported_kernels<float>()) {
    for (std::uint64_t seed = 0; kernels->sweep != nullptr && seed < seeds(200); ++seed) {
      INFO("seed ", seed);
      Random random(seed);
      core::Geometry dense;
      dense.input_channels = 610;
      dense.output_channels = 900;
      check_sweep(*kernels, seed % 20 == 0 ? dense : draw_geometry(random), random);
    }
  }
}

}  // namespace
}  // namespace onnxverify::soundness
