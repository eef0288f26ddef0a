#include "spec/claims.h"

#include <algorithm>
#include <utility>

#include "spec/disjuncts.h"

namespace onnxverify::spec {

Claims read_claims(const Region& region, Ports outputs) {
  Claims claims{region.formula, 0, {}};
  std::vector<Formula::Id> failures;
  failures.reserve(region.claims.size());
  for (const std::string_view text : region.claims) {
    failures.push_back(read_negated_claim(*region.source, text, {region.inputs, outputs},
                                          claims.formula, claims.stable, claims.contests));
  }
  claims.unsafe = claims.formula.join(Formula::Kind::Any, failures);
  return claims;
}

std::uint32_t winner_of(const Contest& contest, std::span<const float> outputs) {
  const std::span<const float> scores = outputs.subspan(contest.offset, contest.size);
  const auto winner =
      contest.greatest ? std::ranges::max_element(scores) : std::ranges::min_element(scores);
  return static_cast<std::uint32_t>(winner - scores.begin());
}

Query make_query(const Region& region, std::vector<Case> cases, const Claims& claims,
                 std::span<const std::uint32_t> winners) {
  Formula formula = claims.formula;
  for (std::size_t i = 0; i < claims.stable.size(); ++i) {
    const StableClaim& claim = claims.stable[i];
    formula.define(claim.placeholder,
                   (claim.negated ? wins : beaten)(formula, claim.contest, winners[i]));
  }
  restrict_cases(cases, formula, claims.unsafe, *region.source);
  return {std::move(formula).take_rows(), std::move(cases), !region.claims.empty()};
}

}  // namespace onnxverify::spec
