// The worked examples of the tutorial, from the files in models/.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "api/samples.h"

namespace onnxverify::testing {
namespace {

/// The bounds of one output contain [lower, upper], and are within `slack` of it.
void check_range(const Outcome& outcome, std::size_t output, double lower, double upper,
                 double slack) {
  CAPTURE(output);
  CHECK(outcome.lower.at(output) <= lower);
  CHECK(outcome.lower.at(output) >= lower - slack);
  CHECK(outcome.upper.at(output) >= upper);
  CHECK(outcome.upper.at(output) <= upper + slack);
}

TEST_CASE("intervals are exact, up to rounding, when every weight is positive") {
  for (const Arithmetic arithmetic : {Arithmetic::Native, Arithmetic::Ieee}) {
    Options options = using_method(Method::Intervals);
    options.arithmetic = arithmetic;
    const Outcome outcome = verify(example("positive"), example_region("positive"), options);
    CHECK(outcome.verdict == Verdict::Verified);
    check_range(outcome, 0, 1.904, 2.256, 1e-5);
  }
}

TEST_CASE("CROWN bounds relu(x) + relu(-x) by 1 where intervals give 2") {
  const Verifier verifier(example("absolute"), example_region("absolute"));
  const Outcome intervals = verifier.verify(using_method(Method::Intervals));
  CHECK(intervals.verdict == Verdict::Unknown);
  check_range(intervals, 0, 0, 2, 1e-5);
  const Outcome crown = verifier.verify(using_method(Method::Crown));
  CHECK(crown.verdict == Verdict::Verified);
  check_range(crown, 0, 0, 1, 1e-5);
}

TEST_CASE("normalization gives one box whether it is in the graph or in the region") {
  const double low = -0.1307 / 0.3081;
  const double high = (1 - 0.1307) / 0.3081;
  check_range(bounds(example("pixel_normalized"), example_region("pixel")), 0, low, high, 1e-5);
  check_range(bounds(example("pixel"), example_region("pixel_normalize")), 0, low, high, 1e-5);

  const Model pixel = example("pixel");
  const auto normalized = [&](const std::string& box, const std::string& deviation) {
    return bounds(pixel, Region::from_text(box + "\nnormalize mean 0.1307 std " + deviation));
  };
  check_range(normalized("center 0.1307\nradius 0.1", "0.3081"), 0, -0.3245699, 0.3245699, 1e-5);
  check_range(normalized("lower 0\nupper 1", "-0.3081"), 0, -high, -low, 1e-5);
  CHECK_THROWS_AS(normalized("lower 0\nupper 1", "0"), Error);
}

TEST_CASE("a hard mask gives exactly zero where a penalty of 1e9 is beaten") {
  const Outcome hard = verify(example("hard_mask"), example_region("scores"));
  CHECK(hard.verdict == Verdict::Verified);
  const double first = 1 / (1 + std::exp(1.0));
  check_range(hard, 0, first, first, 1e-5);
  check_range(hard, 2, 0, 0, 0);

  const Outcome soft = verify(example("soft_mask"), example_region("scores"));
  CHECK(soft.verdict == Verdict::Violated);
  CHECK(soft.upper.at(2) >= 1);
  CHECK(example("soft_mask").evaluate(std::vector<float>{1, 2, 1000000128.0F}) ==
        std::vector<float>{0, 0, 1});
}

TEST_CASE("causal and future masks block each other's open entries, with exact zeros") {
  for (const Method method : {Method::Intervals, Method::Crown}) {
    for (const bool causal : {true, false}) {
      const Outcome outcome = bounds(example(causal ? "causal_mask" : "future_mask"),
                                     example_region("tokens"), using_method(method));
      REQUIRE(outcome.lower.size() == (causal ? 16 : 12));
      for (std::size_t entry = 0; entry < outcome.lower.size(); ++entry) {
        if ((entry % 4 <= entry / 4) == causal) {
          CHECK(outcome.lower[entry] > 0);
        } else {
          check_range(outcome, entry, 0, 0, 0);
        }
      }
    }
  }
}

TEST_CASE("the first token of causal attention is bounded whatever the later ones are") {
  const Region region = Region::from_text("lower -100\nupper 100\nx[0] in [1, 2]");
  check_range(bounds(example("causal_attention"), region), 0, 1, 2, 1e-2);
}

TEST_CASE("the wine keeps its class under measurement noise, but not under any noise") {
  CHECK(verify(example("wine"), example_region("wine")).verdict == Verdict::Verified);
  const Region wide = Region::from_text(
      "center 12.77 2.39 2.28 19.5 86 1.39 0.51 0.48 0.64 9.9 0.57 1.63 470\n"
      "radius 2\nprove argmax(y) stable");
  const Outcome outcome = verify(example("wine"), wide);
  REQUIRE(outcome.counterexample);
  const std::vector<float> output = example("wine").evaluate(outcome.counterexample->input);
  CHECK(output[2] <= std::max(output[0], output[1]));
}

}  // namespace
}  // namespace onnxverify::testing
