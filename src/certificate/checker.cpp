#include "certificate/checker.h"

#include <fmt/format.h>

#include "certificate/flaws.h"
#include "certificate/input_replay.h"
#include "certificate/round_replay.h"
#include "proof/witness.h"

namespace onnxverify::certificate {
namespace {

Finding refusal(std::string reason) {
  Finding finding;
  finding.reason = std::move(reason);
  return finding;
}

/// What is known of one case. It is proved once every clause is excluded, and no input of its box
/// can meet a fault.
struct Standing {
  proof::Ledger ledger;
  bool is_free_of_faults = false;
};

/// Returns what is left unproved, if anything is.
template <class T>
std::optional<std::string> replay(const proof::Context& context, RoundReplay<T>& rounds,
                                  const spec::Query& query, const spec::Case& which,
                                  const CaseProof& proof, Standing& standing) {
  const plan::Claims<T> claims =
      plan::lower_claims<T>(context.plan(), query, which, context.semantics());
  standing.is_free_of_faults |= rounds.run(which, claims, proof.rounds, standing.ledger);
  const std::vector<std::uint32_t> open = standing.ledger.open();
  if (standing.is_free_of_faults && open.empty()) {
    return std::nullopt;
  }
  if (!proof.inputs.leaves.empty()) {
    const auto node = replay_inputs(context, which, claims, open, proof.inputs);
    return node ? std::optional(fmt::format("the bounds do not prove input leaf {}", *node))
                : std::nullopt;
  }
  if (!standing.is_free_of_faults) {
    return "nothing shows that the model is defined and finite all over the box";
  }
  return fmt::format("the bounds do not exclude clause {}: their margin is {:.6g}", open.front(),
                     standing.ledger.margin());
}

Finding check_proofs(const proof::Context& context, const spec::Query& query,
                     std::span<const CaseProof> proofs) {
  if (proofs.size() != query.cases.size()) {
    return refusal(fmt::format("it covers {} boxes, and the region has {}", proofs.size(),
                               query.cases.size()));
  }
  for (std::size_t i = 0; i < proofs.size(); ++i) {
    if (const auto flaw = find_flaw(context.plan(), query.cases[i], proofs[i])) {
      return refusal(fmt::format("box {}: {}", i, *flaw));
    }
  }
  RoundReplay<double> in_double(context);
  std::optional<RoundReplay<float>> in_float;
  for (std::size_t i = 0; i < proofs.size(); ++i) {
    const spec::Case& which = query.cases[i];
    Standing standing = {proof::Ledger(which.clauses.size())};
    const auto gap = replay(context, in_double, query, which, proofs[i], standing);
    // Float is as sound, and where a relaxation jumps at a tie it tends to go the way search went.
    if (gap && replay(context, in_float ? *in_float : in_float.emplace(context), query, which,
                      proofs[i], standing)) {
      Finding finding = refusal(fmt::format("box {}: {}", i, *gap));
      finding.was_stopped = context.must_stop();
      if (finding.was_stopped) {
        finding.reason = context.interrupted() ? "interrupted" : "out of time";
      }
      return finding;
    }
  }
  return {Verdict::Verified, "", false, std::nullopt, in_float.has_value()};
}

Finding check_counterexample(const proof::Context& context, const spec::Query& query,
                             std::span<const float> input) {
  if (const std::size_t size = context.plan().layer(0).size; input.size() != size) {
    return refusal(fmt::format("its counterexample has {} inputs, not {}", input.size(), size));
  }
  for (const spec::Case& which : query.cases) {
    if (std::optional<Counterexample> found = proof::confirm(context, query, which, input)) {
      return {Verdict::Violated, "", false, std::move(found), false};
    }
  }
  return refusal("its counterexample is outside the region, or keeps the property");
}

}  // namespace

Finding check(const plan::CompiledPlan& plan, const spec::Query& query, const Evidence& evidence,
              const Options& options) {
  if (!query.has_property) {
    return refusal("there is no property to prove");
  }
  Options portable = options;
  portable.arithmetic = Arithmetic::Ieee;
  portable.method = Method::Auto;
  const proof::Context context(plan, portable);
  if (evidence.counterexample.empty()) {
    return check_proofs(context, query, evidence.cases);
  }
  Finding finding = check_counterexample(context, query, evidence.counterexample);
  if (!finding.counterexample && options.arithmetic != portable.arithmetic) {
    return check_counterexample(proof::Context(plan, options), query, evidence.counterexample);
  }
  return finding;
}

}  // namespace onnxverify::certificate
