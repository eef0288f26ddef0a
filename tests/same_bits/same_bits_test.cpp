// `--arithmetic ieee` against the core on another machine. The shell command in DRIVER runs
// driver.c there.
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "device/subject.h"
#include "scratch.h"
#include "search/verify.h"
#include "soundness/networks.h"
#include "support/files.h"

namespace onnxverify::test {
namespace {

using soundness::Magnitudes;
using soundness::Network;

/// Machines differ in the sign and payload of the NaN that they make.
bool same_bits(float a, float b) {
  return std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b) ||
         (std::isnan(a) && std::isnan(b));
}

template <class Items>
std::string bytes_of(const Items& items) {
  return {reinterpret_cast<const char*>(items.data()), std::span(items).size_bytes()};
}

/// Jobs for the driver, and the host's own answers.
class Comparison {
 public:
  void add(const std::string& name, const Network& network) {
    const exporter::CompiledImage image(network.graph, exporter::empty_brief(network.graph),
                                        {ONNXVERIFY_CROWN, 0, {}});
    jobs_ += bytes_of(std::array{static_cast<std::uint32_t>(image.words().size_bytes())}) +
             bytes_of(image.words()) + bytes_of(network.lower) + bytes_of(network.upper);
    const plan::CompiledPlan compiled(network.graph, plan::Layout::Host);
    expected_.emplace_back(name + ", its outputs",
                           search::evaluate(compiled, network.lower, Arithmetic::Ieee));
    for (const Method method : {Method::Intervals, Method::Crown}) {
      Options options;
      options.arithmetic = Arithmetic::Ieee;
      options.method = method;
      options.timeout_seconds = INFINITY;
      const Outcome outcome = search::verify(compiled, soundness::box_of(network), options);
      std::vector<float> ends(outcome.lower.begin(), outcome.lower.end());
      ends.insert(ends.end(), outcome.upper.begin(), outcome.upper.end());
      bounded_ += std::isfinite(ends[0]) ? 1 : 0;
      expected_.emplace_back(name + (method == Method::Crown ? ", CROWN" : ", intervals"), ends);
    }
  }

  /// Returns how many of the runs had finite bounds.
  int check() const {
    const std::string answers = run_driver();
    std::size_t at = 0;
    for (const auto& [name, values] : expected_) {
      std::vector<float> found(values.size());
      const std::size_t bytes = std::span(found).size_bytes();
      REQUIRE(at + bytes <= answers.size());
      std::memcpy(found.data(), &answers[at], bytes);
      at += bytes;
      const std::string& shown = name;  // Clang 14 cannot capture a structured binding.
      CHECK_MESSAGE(std::ranges::equal(found, values, same_bits), shown);
    }
    CHECK(at == answers.size());
    return bounded_;
  }

 private:
  [[nodiscard]] std::string run_driver() const {
    const char* driver = std::getenv("DRIVER");
    REQUIRE(driver != nullptr);
    const testing::ScratchFolder folder;
    const std::string jobs = folder.write("jobs", jobs_);
    const std::string answers = folder.write("answers", "");
    REQUIRE(std::system((driver + (" <'" + jobs + "' >'" + answers + "'")).c_str()) == 0);
    return read_file(answers, SIZE_MAX);
  }

  std::string jobs_;
  std::vector<std::pair<std::string, std::vector<float>>> expected_;
  int bounded_ = 0;
};

TEST_CASE("seeded networks of every primitive have the same outputs and bounds, bit for bit") {
  constexpr std::uint64_t kSeeds = 600;
  Comparison comparison;
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    soundness::Random random(seed);
    const Magnitudes magnitudes =
        random.pick({Magnitudes::Ordinary, Magnitudes::Uneven, Magnitudes::Extreme});
    const Network network = seed % 8 == 0 ? soundness::layered_network(random)
                                          : soundness::random_network({magnitudes, 8}, random);
    comparison.add("seed " + std::to_string(seed) + "\n" + network.describe(), network);
  }
  CHECK(comparison.check() > kSeeds);
}

TEST_CASE("so have trained models, with int8 weights and with convolutions") {
  Comparison comparison;
  for (const std::string name : {"models/wine", "tests/device/models/wine_int8",
                                 "tests/device/models/wine_labels", "tests/device/models/cnn1d"}) {
    const Subject subject(name);
    Network network(subject.brief.sample);
    network.graph = subject.problem.graph();
    const std::vector<float> radius = subject.radius(1);
    for (std::size_t i = 0; i < radius.size(); ++i) {
      network.lower[i] -= radius[i];
      network.upper[i] += radius[i];
    }
    comparison.add(name, network);
  }
  CHECK(comparison.check() == 8);
}

}  // namespace
}  // namespace onnxverify::test
