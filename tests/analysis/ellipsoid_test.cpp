#include "analysis/ellipsoid.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "soundness/networks.h"

namespace onnxverify::analysis {
namespace {

using soundness::Random;
using Real = long double;
using Values = std::vector<std::vector<Real>>;

std::vector<Stage> random_stages(Random& random) {
  const std::uint32_t width = random.from(1, 3);
  const std::uint32_t size = width * random.from(1, 3);
  const double scale = random.power(-40, 10);
  std::vector<Stage> stages(random.from(1, 5));
  for (std::uint32_t s = 0; s < stages.size(); ++s) {
    Stage& stage = stages[s];
    stage.rows.resize(size);
    for (auto& row : stage.rows) {
      for (std::uint32_t k = 0; s > 0 && k < 3; ++k) {
        row.push_back({k > 0 ? s - 1 : random.below(s), random.below(size), random.between(-1, 1)});
      }
      stage.noise.push_back(s > 0 && random.one_in(2) ? 0 : scale * random.between(0, 1));
    }
    stage.width = random.pick({1U, width});
    stage.source = s > 0 ? s - 1 : 0;
    for (std::uint32_t g = 0; s > 0 && g < size / stage.width; ++g) {
      stage.doubt.push_back(random.one_in(3) ? 0 : random.between(0, 1));
    }
  }
  return stages;
}

/// With each noise and remainder at its limit, in the direction that `turns` gives.
Values run(std::span<const Stage> stages, const Values& turns) {
  Values values;
  for (const Stage& stage : stages) {
    const std::vector<Real>& turn = turns[values.size()];
    std::vector<Real> own;
    for (std::size_t j = 0; j < stage.rows.size(); ++j) {
      own.push_back(std::copysign(stage.noise[j], turn[j]));
      for (const Stage::Term& term : stage.rows[j]) {
        own[j] += term.weight * values[term.stage][term.neuron];
      }
    }
    for (std::size_t j = 0; !stage.doubt.empty() && j < own.size(); ++j) {
      Real source = 0;
      Real length = 0;
      for (std::size_t k = j - j % stage.width; k < j - j % stage.width + stage.width; ++k) {
        source = std::hypot(source, values[stage.source][k]);
        length = std::hypot(length, turn[k]);
      }
      own[j] += stage.doubt[j / stage.width] * source * turn[j] / length;
    }
    values.push_back(own);
  }
  return values;
}

/// The largest part of its bound that any neuron uses, after a climb on that part.
Real most_used(std::span<const Stage> stages, std::span<const std::vector<double>> bounds,
               Random& random) {
  Values turns(stages.size(), std::vector<Real>(stages[0].rows.size(), 1));
  Real at_output = 0;
  Real anywhere = 0;
  for (int step = 0; step < 300; ++step) {
    Real& turn = turns[random.below(turns.size())][random.below(turns[0].size())];
    const Real before = std::exchange(turn, random.between(-1, 1));
    const Values values = run(stages, turns);
    Real used = 0;
    for (std::size_t s = 0; s < stages.size(); ++s) {
      used = 0;
      for (std::size_t j = 0; j < values[s].size(); ++j) {
        used = std::max(used, std::abs(values[s][j]) / bounds[s][j]);
      }
      anywhere = std::max(anywhere, used);
    }
    turn = used < at_output ? before : turn;
    at_output = std::max(at_output, used);
  }
  return anywhere > 1 ? anywhere : at_output;
}

TEST_CASE("the ellipsoid holds every difference for any leverage, and is close for its own") {
  const plan::CompiledPlan compiled(soundness::Network({0}).graph, plan::Layout::Host);
  const Options options;
  const proof::Context context(compiled, options);
  std::uint64_t close_calls = 0;
  const std::uint64_t count = soundness::seeds(400);
  for (std::uint64_t seed = 0; seed < count; ++seed) {
    Random random(seed);
    const std::vector<Stage> stages = random_stages(random);
    std::vector<Leverage> leverage = find_leverage(stages);
    for (Leverage& each : leverage) {
      for (std::vector<double>* numbers : {&each.of_noise, &each.of_remainder}) {
        std::ranges::for_each(*numbers,
                              [&](double& x) { x *= seed % 2 ? random.power(-3, 3) : 1; });
      }
    }
    const auto bounds = bound_by_ellipsoid(context, stages, leverage);
    REQUIRE_MESSAGE(bounds.size() == stages.size(), "seed ", seed);
    const Real used = most_used(stages, bounds, random);
    CHECK_MESSAGE(used <= 1, "seed ", seed);
    close_calls += used > 0.8 ? 1 : 0;
  }
  CHECK(close_calls > count / 4);
}

TEST_CASE("the ellipsoid holds a difference that all but cancels") {
  const plan::CompiledPlan compiled(soundness::Network({0}).graph, plan::Layout::Host);
  const Options options;
  const proof::Context context(compiled, options);
  for (std::uint64_t seed = 0; seed < soundness::seeds(20); ++seed) {
    const double weight = Random(seed).between(0.5, 1);
    const double rival = weight + 0x1p-30;
    std::vector<Stage> stages(3);
    stages[0].rows = {{}};
    stages[0].noise = {1};
    stages[1].rows = {{{0, 0, weight}}, {{0, 0, rival}}};
    stages[1].noise = {0, 0};
    stages[2].rows = {{{1, 0, -1}, {1, 1, 1}}};
    stages[2].noise = {0};
    const auto bounds = bound_by_ellipsoid(context, stages, find_leverage(stages));
    REQUIRE(bounds.size() == stages.size());
    CHECK(bounds[2][0] >= rival - weight);
  }
}

TEST_CASE("a wide layer or wide groups are refused before any stage is made") {
  const auto may_fit = [](std::uint32_t size, std::uint32_t width, int layers) {
    soundness::Network network(std::vector(size, 1.0F));
    for (int layer = 0; layer < layers; ++layer) {
      network.then(graph::Normalize{width, true, 1});
    }
    return may_fit_an_ellipsoid(plan::CompiledPlan(network.graph, plan::Layout::Host).view());
  };
  CHECK(may_fit(1536, 64, 4));
  CHECK_FALSE(may_fit(1536, 1536, 4));
  CHECK_FALSE(may_fit(2048, 2, 1));
}

}  // namespace
}  // namespace onnxverify::analysis
