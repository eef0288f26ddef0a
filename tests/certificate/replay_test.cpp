// What search records on seeded networks, given to the checker.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "certificate/checker.h"
#include "certificate/format.h"
#include "certificate/recorder.h"
#include "search/verify.h"
#include "soundness/networks.h"

namespace onnxverify::certificate {
namespace {

using soundness::Network;
using soundness::Random;

/// How many accepted proofs had each kind of part.
struct Census {
  int proofs = 0;
  int in_float = 0;
  int counterexamples = 0;
  int tiles = 0;
  int tuned_bounds = 0;
  int neuron_splits = 0;
  int end_trees = 0;
  int input_splits = 0;
  int second_order = 0;

  void add(const CaseProof& proof) {
    input_splits += proof.inputs.splits.empty() ? 0 : 1;
    for (const Round& round : proof.rounds) {
      second_order += round.has(Round::kSecondOrder) ? 1 : 0;
      tiles += round.tiles.empty() ? 0 : 1;
      for (const NeuronTree& tree : round.trees) {
        int& for_clause = tree.splits.empty() ? tuned_bounds : neuron_splits;
        ++(tree.layer != 0 ? end_trees : for_clause);
      }
    }
  }
};

/// Closes in on the least value of the first output, from both sides.
class Trial {
 public:
  Trial(const Network& network, Random& random, Census& census)
      : plan_(network.graph, core::Layout::Host), census_(census) {
    options_.semantics = random.one_in(4) ? Semantics::Real : Semantics::Float32;
    options_.threads = random.one_in(8) ? 2 : 1;
    options_.output_bounds = random.one_in(3);
    options_.method = random.pick({Method::Auto, Method::Auto, Method::Auto, Method::Auto,
                                   Method::AlphaCrown, Method::Crown, Method::Intervals});
    spec::Case box = {{}, {}, {{0}}};
    for (std::size_t i = 0; i < network.lower.size(); ++i) {
      box.lower.push_back({network.lower[i], network.lower[i]});
      box.upper.push_back({network.upper[i], network.upper[i]});
    }
    const spec::Row first = {{{spec::Term::Side::Output, 0, {1, 1}}}, {}};
    query_ = {{first}, {box}, true};
    if (random.one_in(3)) {
      query_.rows.push_back({{{spec::Term::Side::Input, 0, {-1, -1}}}, {}});
      const double limit = -(network.lower[0] + network.upper[0]) / 2;
      query_.rows[1].limit = {limit, limit};
      query_.cases[0].clauses[0].push_back(1);
    }
    if (random.one_in(4)) {
      query_.cases.push_back(query_.cases[0]);
      query_.cases[0].upper.back() = query_.cases[0].lower.back();
    }
  }

  void run() {
    double proved = -64;
    double unproved = 64;
    for (int step = 0; step < 14; ++step) {
      const double limit = (proved + unproved) / 2;
      (ask(limit) == Verdict::Verified ? proved : unproved) = limit;
    }
    if (last_proof_ && broken_limit_) {
      set_limit(*broken_limit_);
      CHECK(check(plan_, query_, *last_proof_, options_).verdict == Verdict::Unknown);
    }
  }

 private:
  void set_limit(double limit) { query_.rows[0].limit = {limit, limit}; }

  Verdict ask(double limit) {
    constexpr std::uint64_t kMostSubproblems = 2000;
    CAPTURE(limit);
    set_limit(limit);
    std::atomic<bool> enough = false;
    Options bounded = options_;
    bounded.interrupt = &enough;
    bounded.on_progress = [&](const Progress& now) { enough = now.subproblems > kMostSubproblems; };
    Recorder recorder;
    const Verdict verdict = search::verify(plan_, query_, bounded, &recorder).verdict;
    if (verdict != Verdict::Unknown) {
      const Contents contents = {{}, {}, std::move(recorder).finish().value_or(Evidence())};
      accept(decode(encode(contents), "c").evidence, verdict);
      broken_limit_ = verdict == Verdict::Violated ? limit : broken_limit_;
    }
    return verdict;
  }

  void accept(const Evidence& evidence, Verdict verdict) {
    const Finding finding = check(plan_, query_, evidence, options_);
    CAPTURE(finding.reason);
    CHECK(finding.verdict == verdict);
    ++(verdict == Verdict::Verified ? census_.proofs : census_.counterexamples);
    census_.in_float += finding.needed_float ? 1 : 0;
    if (verdict == Verdict::Verified) {
      census_.add(evidence.cases.back());
      last_proof_ = evidence;
    }
  }

  plan::CompiledPlan plan_;
  Census& census_;
  Options options_;
  spec::Query query_;
  std::optional<Evidence> last_proof_;
  std::optional<double> broken_limit_;
};

template <class Draw>
Census run_trials(std::uint64_t count, Draw draw) {
  Census census;
  for (std::uint64_t seed = 0; seed < soundness::seeds(count); ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Trial(draw(random), random, census).run();
  }
  return census;
}

TEST_CASE("every verdict of search is accepted, and its proof is refused for a false property") {
  const Census census = run_trials(120, soundness::layered_network);
  CHECK(std::min({census.counterexamples, census.tiles, census.tuned_bounds, census.neuron_splits,
                  census.end_trees, census.input_splits}) > 0);
  CHECK(census.in_float * 100 <= census.proofs);
}

TEST_CASE("the same holds for networks of every primitive") {
  const Census census =
      run_trials(120, [](Random& random) { return soundness::random_network({}, random); });
  CHECK(std::min(census.proofs, census.counterexamples) > 0);
  CHECK(census.in_float * 100 <= census.proofs);
}

TEST_CASE("proofs that rest on second-order bounds are accepted, and no false claim with them") {
  CHECK(run_trials(24, soundness::normalized_network).second_order > 10);
}

}  // namespace
}  // namespace onnxverify::certificate
