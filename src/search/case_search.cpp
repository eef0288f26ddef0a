// The part of CaseSolver that goes beyond bounds: the attack, and branch and bound.
#include <algorithm>

#include "search/case_solver.h"
#include "search/input_splitting.h"
#include "search/neuron_splitting.h"

namespace onnxverify::search {
namespace {

constexpr std::uint64_t kNoLimit = std::uint64_t{1} << 60U;

std::size_t varying_inputs(const InwardBox& box) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < box.lower.size(); ++i) {
    count += box.lower[i] < box.upper[i] ? 1 : 0;
  }
  return count;
}

}  // namespace

std::vector<Attack::Start> CaseSolver::worst_corners() {
  constexpr std::size_t kMostCorners = 8;
  std::vector<Attack::Start> starts;
  std::vector<const plan::ClaimRow<float>*> rows;
  for (const std::uint32_t clause : ledger_.open()) {
    if (starts.size() < kMostCorners && crown_.has_bounds() && !claims_.clauses[clause].empty()) {
      starts.push_back({clause, goal().box.lower});
      rows.push_back(&claims_.rows[claims_.clauses[clause].front()]);
    }
  }
  if (!rows.empty()) {
    const core::Backward<float>& pass = crown_.run_rows(rows);
    const core::Layer& input = context_.plan().layer(0);
    core::for_each_bit(pass.active(input), 0, input.size, [&](std::uint32_t i) {
      for (std::size_t lane = 0; lane < rows.size(); ++lane) {
        starts[lane].point[i] = pass.coefficients(input)[std::size_t{i} * pass.lanes() + lane] > 0
                                    ? goal().box.lower[i]
                                    : goal().box.upper[i];
      }
    });
  }
  for (const std::uint32_t clause : ledger_.open()) {
    if (starts.size() < 2 * kMostCorners) {
      starts.push_back({clause, {}});
    }
  }
  return starts;
}

void CaseSolver::attack(std::vector<Attack::Start> starts, int steps) {
  if (!attack_) {
    attack_ = std::make_unique<Attack>(goal(), crown_.has_bounds() ? &crown_.forward() : nullptr);
  }
  starts.resize(std::min<std::size_t>(starts.size(), attack_->lanes()));
  if (!starts.empty()) {
    attack_->run(starts, steps);
  }
  if (is_violated()) {
    outcome_.method = "gradient attack";
  }
}

void CaseSolver::attack_briefly() {
  constexpr int kSteps = 12;
  attack(worst_corners(), kSteps);
}

/// Rounds of splitting, each longer than the last up to a point, with an attack between them.
template <class Splitting>
Standing CaseSolver::split(Splitting& splitting, std::uint64_t budget) {
  constexpr std::uint64_t kFirstRound = 64;
  constexpr std::uint64_t kLongestRound = 1024;
  constexpr int kAttackSteps = 25;
  const std::vector<std::uint32_t> clauses = ledger_.open();
  const std::uint64_t before = outcome_.subproblems;
  Standing standing;
  std::size_t next_clause = 0;
  for (std::uint64_t round = kFirstRound; standing.subproblems < budget && !is_settled();
       round = std::min(round + round / 4, kLongestRound)) {
    standing = splitting.advance(round);
    outcome_.subproblems = before + standing.subproblems;
    if (context_.options().on_progress) {
      context_.options().on_progress({outcome_.subproblems, splitting.open(), standing.margin});
    }
    if (splitting.open() == 0 || standing.stuck || is_settled()) {
      break;
    }
    if (clauses.empty()) {
      continue;
    }
    // Most lanes follow the search's leads, and the rest start afresh on each clause in turn.
    std::vector<Attack::Start> starts = splitting.take_leads();
    starts.resize(std::min<std::size_t>(starts.size(), attack_->lanes() * 3 / 4));
    while (starts.size() < attack_->lanes()) {
      starts.push_back({clauses[next_clause++ % clauses.size()], {}});
    }
    attack(std::move(starts), kAttackSteps);
  }
  for (const std::uint32_t clause : clauses) {
    ledger_.note(clause, standing.margin, standing.proved);
  }
  stuck_ = standing.stuck;
  return standing;
}

void CaseSolver::split_inputs() {
  outcome_.method = "input splitting";
  // Without bounds over the whole box, every part of it must be shown free of faults.
  if (!has_bounds_) {
    ledger_ = Ledger(which_.clauses.size());
  }
  InputSplitting splitting(goal(), ledger_.open());
  has_bounds_ = split(splitting, kNoLimit).proved || has_bounds_;
}

/// First on CROWN's bounds, for about as long as tightening them would take; then on tighter ones.
void CaseSolver::split_neurons() {
  constexpr int kTighteningSteps = 12;
  outcome_.method = "activation splitting";
  tuner().adopt_bounds();
  for (const int steps : {0, kTighteningSteps}) {
    if (steps > 0 && !is_settled()) {
      if (!tuner().tighten(steps, true)) {
        return;
      }
      ledger_.note_rows(crown_, claims_);
    }
    if (is_settled()) {
      return;
    }
    NeuronSplitting splitting(goal(), tuner(), ledger_.open());
    const std::vector<std::uint32_t> before = ledger_.open();
    const Standing standing =
        split(splitting, steps > 0 ? kNoLimit : tuner().slots().count() / 5 + 1);
    const std::vector<std::uint32_t> open = splitting.open_clauses();
    for (const std::uint32_t clause : before) {
      if (!standing.stuck && !std::ranges::binary_search(open, clause)) {
        ledger_.note(clause, standing.closed_margin, true);
      }
    }
  }
}

void CaseSolver::search(bool crown_is_fresh) {
  constexpr std::size_t kFewInputs = 10;
  if (!crown_is_fresh) {
    crown_.set_box(which_);
    if (crown_.propagate() && recorder_ != nullptr) {
      recorder_->add_round(crown_.forward());
    }
  }
  if (is_within_own_rounding()) {
    bound_in_double(false);
  }
  if (!attack_) {
    attack({}, 0);
  }
  if (crown_.has_bounds() && varying_inputs(goal().box) > kFewInputs) {
    split_neurons();
  }
  if (!is_settled()) {
    split_inputs();
  }
  if (!is_settled()) {
    bound_in_double(false);
  }
  if (is_violated() && !goal_->is_surely_violated()) {
    const std::vector<float> point = counterexample()->input;
    for (const std::uint32_t clause : ledger_.open()) {
      attack({{clause, point, 0.01F}}, goal_->is_surely_violated() ? 0 : 40);
    }
  }
}

}  // namespace onnxverify::search
