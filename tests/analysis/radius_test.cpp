#include "analysis/radius.h"

#include <doctest/doctest.h>

#include <cmath>

#include "api/samples.h"
#include "scratch.h"

namespace onnxverify::analysis {
namespace {

/// For a verifier that proves up to one multiple and refutes from another.
Radius search_between(double proves, double refutes) {
  const auto attempt = [&](std::size_t, double multiple, const Options&) {
    Outcome outcome;
    outcome.reason = "too loose";
    outcome.verdict = multiple >= refutes ? Verdict::Violated : Verdict::Unknown;
    outcome.verdict = multiple <= proves ? Verdict::Verified : outcome.verdict;
    return outcome;
  };
  Options patient;
  patient.timeout_seconds = 1e6;
  return find_radii(1, attempt, patient).at(0);
}

TEST_CASE("both ends of an undecided band are found to 1%") {
  for (const auto& [proves, refutes] :
       {std::pair{0.003, 0.2}, {0.3, 7.0}, {1.0, 1.5}, {40.0, 900.0}, {2.5, 2.5000001}}) {
    const Radius found = search_between(proves, refutes);
    CHECK(found.proved <= proves);
    CHECK(found.proved >= 0.99 * proves);
    CHECK(found.refuted >= refutes);
    CHECK(found.refuted <= refutes / 0.99);
    CHECK(found.reason == (refutes < 1.001 * proves ? "" : "too loose"));
  }
}

TEST_CASE("the search ends where nothing is ever proved, or ever refuted") {
  CHECK(search_between(INFINITY, INFINITY).proved == kLargestMultiple);
  CHECK(search_between(-1, 0).refuted == 0);
  CHECK(search_between(0, 1e-30).proved == 0);
  CHECK(search_between(0.9999, 1.0001).reason == "too loose");
  const Radius nothing = search_between(-1, INFINITY);
  CHECK(!nothing.proved);
  CHECK(!nothing.refuted);
  CHECK(nothing.verdict() == Verdict::Unknown);
}

TEST_CASE("without time every centre is unknown, and says so") {
  Options options;
  options.timeout_seconds = 0;
  const std::vector<Radius> radii = find_radii(3, {}, options);
  CHECK(radii.size() == 3);
  CHECK(radii.back().reason == "out of time");
}

TEST_CASE("the radius of a linear model is its exact one") {
  // y is 2.08 at the centre and gains 0.176 for each multiple, so it reaches 2.3 at 1.25.
  const Radius found =
      radius(testing::example("positive"), testing::example_region("positive")).at(0);
  CHECK(found.proved <= 1.25);
  CHECK(found.proved >= 1.23);
  CHECK(found.refuted >= 1.2499);
  CHECK(found.refuted <= 1.27);
  CHECK(found.counterexample.value_or(Counterexample()).output.at(0) > 2.3);
}

TEST_CASE("a region or labels that do not fit are refused") {
  const auto check = [](const char* region, std::vector<std::uint32_t> labels,
                        const char* message) {
    testing::check_refused(
        [&] { radius(testing::test_model("pair"), Region::from_text(region), labels); }, message);
  };
  check("lower 0\nupper 1\nprove y[0] < 2", {}, "a `center`");
  check("center 0 1\nradius 0\nprove y[0] < 2", {}, "above 0");
  check("center 0 1\nradius 1", {}, "something to `prove`");
  check("center 0 1\nradius 1\nprove y[0] < 2", {0}, "argmax(y) stable");
  check("center 0 1\nradius 1\nprove argmax(y) stable", {0, 1}, "2 labels for 1 center");
  check("center 0 1\nradius 1\nprove argmax(y) stable", {2}, "classes run from 0 to 1");
}

}  // namespace
}  // namespace onnxverify::analysis
