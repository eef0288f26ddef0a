#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "api/problem.h"
#include "api/samples.h"
#include "scratch.h"

namespace onnxverify::testing {
namespace {

using Floats = std::vector<float>;

/// For a model of one input and one output.
Outcome decide(const Model& model, std::string_view assertions) {
  return verify(model, Region::from_text(fmt::format(
                           "(declare-const X_0 Real)(declare-const Y_0 Real){}", assertions)));
}

Floats witness(const Outcome& outcome) {
  REQUIRE(outcome.verdict == Verdict::Violated);
  return outcome.counterexample.value_or(Counterexample()).input;
}

/// Networks f and g, from A to B and from C to D, with A in [0, 1].
Region two_networks(std::string_view relation, std::string_view assertions) {
  return Region::from_text(fmt::format(
      "(vnnlib-version <2.0>)"
      "(declare-network f (declare-input A float32 [1,1]) (declare-output B float32 [1,1]))"
      "(declare-network g {} (declare-input C float32 [1,1]) (declare-output D float32 [1,1]))"
      "(assert (<= 0 A[0,0] 1)) {}",
      relation, assertions));
}

TEST_CASE("1e7 * x on [0, 1e-6] reaches 5") {
  const Floats input =
      witness(decide(test_model("gain"), "(assert (<= 0 X_0 1e-6))(assert (>= Y_0 5))"));
  CHECK(input.at(0) >= 5e-7);
  CHECK(input.at(0) <= 1e-6);
}

TEST_CASE("a violation just outside a box 6e-7 wide is not a violation") {
  CHECK(decide(example("pixel"), "(assert (<= 1 X_0 1.0000006))(assert (>= Y_0 1.00000065))")
            .verdict != Verdict::Violated);
  CHECK(decide(test_model("gain"), "(assert (<= 0 X_0 6e-7))(assert (>= Y_0 6.01))").verdict ==
        Verdict::Verified);
}

TEST_CASE("-relu(x) >= 0 is satisfiable, and > 0 is never answered so") {
  const Model model = test_model("negated_relu");
  CHECK(witness(decide(model, "(assert (<= -1 X_0 1))(assert (>= Y_0 0))")).at(0) <= 0);
  CHECK(decide(model, "(assert (<= -1 X_0 1))(assert (> Y_0 0))").verdict != Verdict::Violated);
}

TEST_CASE("a claim that always holds is still unknown where the network may overflow") {
  Options options;
  options.timeout_seconds = 0.2;
  const Region region = Region::from_text("lower -3e38\nupper 3e38\nprove y[0] - y[0] <= 1");
  CHECK(verify(example("positive"), region, options).verdict == Verdict::Unknown);
}

TEST_CASE("each disjunct is decided in its own box") {
  const auto with_limit = [](double limit) {
    return decide(
        example("pixel"),
        fmt::format("(assert (<= 0 X_0 4))(assert (or (and (<= X_0 1) (>= Y_0 2)) (>= Y_0 {})))",
                    limit));
  };
  CHECK(with_limit(5).verdict == Verdict::Verified);
  CHECK(witness(with_limit(3)).at(0) >= 3);
}

TEST_CASE("a counterexample stays off the open end of a range") {
  CHECK(decide(example("pixel"), "(assert (< 0 X_0 1))(assert (>= Y_0 1))").verdict !=
        Verdict::Violated);
}

TEST_CASE("Min(Max(x, 0.5), 0.75) on a box of no width has finite bounds") {
  for (const double x : {0.25, 0.5, 0.6, 0.75, 1.0}) {
    const Outcome outcome = bounds(test_model("clamp"), Region::between({&x, 1}, {&x, 1}));
    CHECK(outcome.lower.at(0) <= std::clamp(x, 0.5, 0.75));
    CHECK(outcome.upper.at(0) >= std::clamp(x, 0.5, 0.75));
    CHECK(outcome.upper.at(0) - outcome.lower.at(0) < 1e-5);
  }
}

TEST_CASE("a constraint between inputs is used by the proof and kept by the counterexample") {
  const auto triangle = [](std::string_view claim) {
    return verify(test_model("pair"), Region::from_text(fmt::format(
                                          "lower 0\nupper 1\nx[0] + x[1] <= 1\nprove {}", claim)));
  };
  CHECK(triangle("y[0] + y[1] <= 1.01").verdict == Verdict::Verified);
  const Floats input = witness(triangle("y[0] + y[1] <= 0.9"));
  CHECK(static_cast<double>(input.at(0)) + input.at(1) <= 1);
}

TEST_CASE("a constraint must hold of the real point, where the region holds no float32") {
  // The float32 nearest to 0.1 is above it by 1.5e-9, and would meet the constraint with x[1] = 0.
  const Region region = Region::from_text(
      "x[0] in [0.1, 0.1]\nx[1] in [0, 1]\nx[0] + 1e-9 * x[1] >= 0.1000000005\nprove y[1] > 0.25");
  for (const Semantics semantics : {Semantics::Real, Semantics::Float32}) {
    Options options;
    options.semantics = semantics;
    options.timeout_seconds = 0.2;
    CHECK(verify(test_model("pair"), region, options).verdict != Verdict::Violated);
  }
}

TEST_CASE("a point halfway between two floats is run as the even one") {
  CHECK(witness(decide(example("pixel"), "(assert (= X_0 16777219))(assert (> Y_0 0))")) ==
        Floats{16777220});
}

TEST_CASE("a counterexample is in the region's raw units") {
  const Region region =
      Region::from_text("lower 100\nupper 200\nnormalize mean 150 std 50\nprove y < 0.5");
  CHECK(witness(verify(example("pixel"), region)).at(0) >= 175);
}

TEST_CASE("arrays make the same region as text") {
  const Model model = example("positive");
  const std::array center = {0.5, 0.75};
  const std::array radius = {0.125};
  const Outcome text =
      verify(model, Region::from_text("center 0.5 0.75\nradius 0.125\nprove y < 3"));
  CHECK(verify(model, Region::around(center, radius, "prove y < 3")).margin == text.margin);
  CHECK(bounds(model, Region::between(std::array{0.375, 0.625}, std::array{0.625, 0.875})).upper ==
        text.upper);
  check_refused([&] { bounds(model, Region::between(radius, radius)); },
                "1 value, but the model has 2");
  check_refused([&] { bounds(model, Region::around(center, std::array{double(NAN)})); }, "NaN");
}

TEST_CASE("a model compiles once, also for another centre or radius") {
  const Model model = test_model("pair");
  const api::Problem first(model,
                           Region::from_text("center 1 2\nradius 0.25\nprove argmax(y) stable"));
  CHECK(&api::Problem(model, Region::from_text("lower 0\nupper 1")).plan() == &first.plan());

  const auto verdict_at = [&](std::array<double, 2> center, double multiple) {
    spec::Region changed = *first.region();
    changed.set_center(center);
    changed.scale_radius(multiple);
    const api::Problem next = first.with(std::move(changed));
    CHECK(&next.plan() == &first.plan());
    return next.solve(*next.query(Arithmetic::Native), using_method(Method::Crown)).verdict;
  };
  CHECK(verdict_at({2, 1}, 1.9) == Verdict::Verified);
  CHECK(verdict_at({2, 1}, 2.1) != Verdict::Verified);
}

TEST_CASE("a non-float input takes its values from the region or the row") {
  const Model model = test_model("gated");
  const auto gated = [&](std::string_view gate) {
    return bounds(
        model, Region::from_text(fmt::format("input x\nlower 1\nupper 2\ninput gate\n{}", gate)));
  };
  CHECK(gated("center 1 0").upper.at(1) < 1e-6);
  CHECK(gated("center 0 1").upper.at(1) >= 2);
  check_refused([&] { gated("lower 0\nupper 1"); }, "`gate` is not a float");
  check_refused([&] { gated("center 2"); }, "`gate` is not a float");
  CHECK(model.evaluate(Floats{3, 4, 0, 1}) == Floats{0, 4});
  CHECK(model.evaluate(Floats{3, 4, 1, 0}) == Floats{3, 0});
  check_refused(
      [&] {
        (void)model.evaluate(Floats{3, 4, 0.5, 0});
      },
      "gate[0] is not a float input");
}

TEST_CASE("two networks on one input are proved close, or shown apart") {
  const Networks models = {{"f", example("pixel")}, {"g", example("absolute")}};
  const auto apart_by = [](std::string_view tolerance) {
    return two_networks(
        "", fmt::format("(assert (== A[0,0] C[0,0]))(assert (or (> (- B[0,0] D[0,0]) {0}) "
                        "(> (- D[0,0] B[0,0]) {0})))",
                        tolerance));
  };
  CHECK(Verifier(models, apart_by("0.001")).verify().verdict == Verdict::Verified);
  const Networks unlike = {{"f", example("pixel")}, {"g", test_model("clamp")}};
  const Floats input = witness(Verifier(unlike, apart_by("0.4")).verify());
  REQUIRE(input.size() == 2);
  CHECK(input[0] == input[1]);
  CHECK(input[0] < 0.1);
}

TEST_CASE("a network that is equal to another needs no model of its own") {
  const Region region =
      two_networks("(equal-to f)", "(assert (<= 2 C[0,0] 3))(assert (>= B[0,0] D[0,0]))");
  CHECK(verify(example("pixel"), region).verdict == Verdict::Verified);
  check_refused(
      [&] {
        Verifier({{"f", example("pixel")}, {"g", example("pixel")}}, region);
      },
      "a model is given for `g`");
  check_refused([&] { verify(example("pixel"), two_networks("", "(assert (= A[0,0] C[0,0]))")); },
                "the network `f` needs a model");
}

TEST_CASE("a hidden tensor follows its network's outputs") {
  const Verifier verifier(
      example("absolute"),
      Region::from_text("(declare-network f (declare-input X real [1,1])"
                        "(declare-hidden H real [1,2] \"hidden\") (declare-output Y real [1,1]))"
                        "(assert (<= 1 X[0,0] 2)) (assert (>= H[0,1] -0.5))"));
  CHECK(verifier.outputs().at(1).name == "H");
  const Outcome outcome = verifier.verify();
  CHECK(outcome.verdict == Verdict::Verified);
  CHECK(outcome.lower.at(2) == doctest::Approx(-2));
}

TEST_CASE("a property that does not fit the model is refused") {
  check_refused([] { decide(example("positive"), "(assert (<= 0 X_0 1))"); },
                "it declares 1 input, but");
  check_refused(
      [] {
        Verifier({{"f", example("pixel")}, {"g", test_model("pair")}},
                 two_networks("", "(assert (= A[0,0] C[0,0]))"));
      },
      "`C` has the shape [1, 1], but");
  check_refused([] { (void)example("pixel").evaluate(Floats{1, 2}); }, "takes 1 input, not 2");
  check_refused([] { (void)Model::from_bytes("not a model", "upload"); }, "upload");
}

TEST_CASE("second-order bounds on a trained ResNet are about half as wide as CROWN's") {
  const Verifier verifier(example("trained/resnet"), example_region("trained/resnet"));
  const Outcome crown = verifier.bounds(using_method(Method::Crown));
  const Outcome second = verifier.bounds(using_method(Method::SecondOrder));
  CHECK(crown.method == "CROWN");
  for (std::size_t j = 0; j < crown.lower.size(); ++j) {
    CHECK(second.upper[j] - second.lower[j] < 0.6 * (crown.upper[j] - crown.lower[j]));
  }
}

TEST_CASE("where CROWN loses a variance's floor, it goes on to second-order bounds" *
          doctest::skip(kIsSanitized)) {
  Options options = using_method(Method::Crown);
  options.timeout_seconds = INFINITY;
  const Outcome outcome =
      bounds(example("trained/resnet_in_gn"), example_region("trained/resnet_in_gn"), options);
  CHECK(outcome.method == "second-order bounds");
  CHECK(outcome.reason.empty());
  for (std::size_t j = 0; j < outcome.lower.size(); ++j) {
    CHECK(outcome.upper[j] - outcome.lower[j] < 9);
  }
}

}  // namespace
}  // namespace onnxverify::testing
