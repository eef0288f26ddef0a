#include "plan/claims.h"

#include <doctest/doctest.h>

#include "core/activation_oracle.h"
#include "plan/planner.h"
#include "soundness/execution.h"
#include "soundness/networks.h"

namespace onnxverify::plan {
namespace {

using core::Semantics;
using soundness::Network;
using Side = spec::Term::Side;

Network with_softmax(const std::vector<float>& scores, bool logarithm = false) {
  Network network(scores);
  graph::Softmax softmax;
  softmax.width = static_cast<std::uint32_t>(scores.size());
  softmax.logarithm = logarithm;
  network.then(softmax);
  return network;
}

/// Unsafe where output 0 is no more than one of outputs 1 to `rivals`.
spec::Query first_wins(std::uint32_t rivals) {
  spec::Query query;
  query.cases.resize(1);
  for (std::uint32_t rival = 1; rival <= rivals; ++rival) {
    query.rows.push_back({{{Side::Output, 0, {1, 1}}, {Side::Output, rival, {-1, -1}}}, {}, false});
    query.cases[0].clauses.push_back({rival - 1});
  }
  return query;
}

Claims<float> claims_of(const Network& network, const spec::Query& query) {
  const CompiledPlan compiled(network.graph, Layout::Host);
  return lower_claims<float>(compiled.view(), query, query.cases[0], Semantics::Float32);
}

TEST_CASE("a score that leads by the margin wins in every execution of the Softmax") {
  for (std::uint64_t seed = 0; seed < 2000; ++seed) {
    soundness::Random random(seed);
    const auto base = static_cast<float>(random.sign() * random.power(-10, 20));
    Network network = with_softmax({base, base, base - 200}, random.one_in(2));
    const ClaimRow<float> row = claims_of(network, first_wins(2)).rows[0];
    REQUIRE(row.terms[0].layer == 0);
    const float lead = round_up<float>(std::nextafter(base + row.limit, HUGE_VAL));
    const reference::Tensor weights =
        soundness::execute(network.graph, {lead, base, base - 200}, {true, false}, random).back();
    CHECK(weights[0] > weights[1]);
  }
}

TEST_CASE("a contest that leaves out a rival stays on the weights, which can both underflow") {
  const Claims<float> claims = claims_of(with_softmax({1, 0, 500}), first_wins(1));
  CHECK(claims.rows[0].terms[0].layer == 1);
}

TEST_CASE("a contest under a mask stays on the weights") {
  Network network = with_softmax({1, 0});
  std::get<graph::Softmax>(network.graph.nodes.back().operation).mask = {{-5}, {}};
  CHECK(claims_of(network, first_wins(1)).rows[0].terms[0].layer == 1);
}

TEST_CASE("a coefficient's uncertainty covers the decimal, and an input's covers its rounding") {
  const Network network({1});
  const double below = std::nextafter(0.1, 0.0);
  spec::Query query;
  query.rows = {{{{Side::Output, 0, {below, 0.1}}, {Side::Input, 0, {4, 4}}}, {below, 0.1}, false}};
  query.cases = {{{}, {}, {{0}}}};
  const ClaimRow<float> row = claims_of(network, query).rows[0];
  CHECK(double{row.terms[0].coefficient} - row.terms[0].uncertainty <= below);
  CHECK(double{row.terms[0].coefficient} + row.terms[0].uncertainty >= 0.1);
  CHECK(row.terms[1].uncertainty >= 4 * core::kUnit<float>);
  CHECK(row.limit == 0.1);
  const CompiledPlan compiled(network.graph, Layout::Host);
  CHECK(lower_negation<float>(compiled.view(), query.rows[0], Semantics::Real).limit == -below);
}

TEST_CASE("an allowance is rounded past any doubt about it, but zero stays zero") {
  constexpr float kLargest = std::numeric_limits<float>::max();
  CHECK(round_up<float>(1) == 1);
  CHECK(float_above(1) == 1 + 0x1p-23F);
  CHECK(float_above(1 - 0x1p-40) == 1 + 0x1p-23F);
  CHECK(float_below(1) == 1 - 0x1p-24F);
  CHECK((float_above(0) == 0 && float_below(0) == 0 && float_above(1e-300) > 0));
  CHECK((float_above(kLargest) == INFINITY && float_below(INFINITY) == kLargest));
  CHECK((float_above(NAN) == INFINITY && float_below(NAN) == -INFINITY));
}

TEST_CASE("a tie excludes a strict row alone") {
  CHECK(ClaimRow<float>{{}, 1, true}.is_excluded_by(1));
  CHECK_FALSE(ClaimRow<float>{{}, 1, false}.is_excluded_by(1));
  CHECK_FALSE(ClaimRow<float>{{}, 1, true}.is_excluded_by(NAN));
}

TEST_CASE_TEMPLATE("the outward box holds the region, also with flush-to-zero", T, float, double) {
  for (const double end : {0.1, 1.0, 1e-40, 1e-50, 5e-324, 3.4028235e38, 1e39}) {
    for (const bool flushes : {false, true}) {
      const spec::Case which = {{{-end, -end}}, {{end, end}}, {}};
      const auto box = oracle::maybe_flushing(flushes, [&] {
        core::Interval<T> made{};
        outward_box<T>(which, Semantics::Float32, {&made.lower, 1}, {&made.upper, 1});
        return made;
      });
      CHECK((box.lower <= -end && end <= box.upper));
      CHECK(static_cast<float>(end) <= box.upper);
    }
  }
}

}  // namespace
}  // namespace onnxverify::plan
