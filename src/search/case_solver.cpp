#include "search/case_solver.h"

#include <algorithm>

#include "search/end_splitting.h"
#include "search/input_splitting.h"
#include "search/neuron_splitting.h"

namespace onnxverify::search {
namespace {

/// Each stage of splitting activations is this many times as long as the last.
constexpr std::uint64_t kGrowth = 4;

bool to_the_end(const Standing& /*standing*/) {
  return true;
}

/// Keeps to a budget, but makes it kGrowth times as large whenever that would finish the tree if it
/// gained as much as the last such growth did.
class WhileHopeful {
 public:
  explicit WhileHopeful(std::uint64_t budget) : budget_(budget) {}

  bool operator()(const Standing& now) {
    const bool is_spent = now.subproblems >= budget_;
    if (is_spent && !(now.margin + (now.margin - earlier_) > 0)) {
      return false;
    }
    if (is_spent || now.subproblems <= budget_ / kGrowth || std::isinf(earlier_)) {
      earlier_ = now.margin;
    }
    budget_ *= is_spent ? kGrowth : 1;
    return true;
  }

 private:
  std::uint64_t budget_;
  double earlier_ = -INFINITY;
};

/// The subproblems of a first stage. They are enough to show a trend, and no less work than the
/// alpha-CROWN that each stage pays for. Behind products and normalizations that is far the larger,
/// since it tunes every neuron there and none of them is a slot.
std::uint64_t stage_length(Tuner& tuner) {
  // As measured on dense, convolutional and attention networks, to within a factor of 3.
  constexpr double kSubproblemsPerRow = 0.5;
  return std::max<std::uint64_t>(
      tuner.slots().count(),
      static_cast<std::uint64_t>(kSubproblemsPerRow * tuner.rows_to_tighten()));
}

std::size_t varying_inputs(const InwardBox& box) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < box.lower.size(); ++i) {
    count += box.lower[i] < box.upper[i] ? 1 : 0;
  }
  return count;
}

}  // namespace

CaseSolver::CaseSolver(Crown<float>& crown, const spec::Query& query, const spec::Case& which,
                       Outcome& outcome, CaseRecorder* recorder)
    : context_(crown.context()),
      outcome_(outcome),
      bounds_(crown, query, which, outcome, recorder) {}

std::vector<Attack::Start> CaseSolver::worst_corners() {
  constexpr std::size_t kMostCorners = 8;
  Crown<float>& crown = bounds_.crown();
  const InwardBox& box = bounds_.goal().box;
  std::vector<Attack::Start> starts;
  std::vector<const plan::ClaimRow<float>*> rows;
  for (const std::uint32_t clause : bounds_.ledger().open()) {
    if (starts.size() < kMostCorners && crown.has_bounds() &&
        !bounds_.claims().clauses[clause].empty()) {
      starts.push_back({clause, box.lower});
      rows.push_back(&bounds_.claims().rows[bounds_.claims().clauses[clause].front()]);
    }
  }
  if (!rows.empty()) {
    const core::Backward<float>& pass = crown.run_rows(rows);
    const core::Layer& input = context_.plan().layer(0);
    core::for_each_bit(pass.active(input), 0, input.size, [&](std::uint32_t i) {
      for (std::size_t lane = 0; lane < rows.size(); ++lane) {
        starts[lane].point[i] = pass.coefficients(input)[std::size_t{i} * pass.lanes() + lane] > 0
                                    ? box.lower[i]
                                    : box.upper[i];
      }
    });
  }
  for (const std::uint32_t clause : bounds_.ledger().open()) {
    if (starts.size() < 2 * kMostCorners) {
      starts.push_back({clause, {}});
    }
  }
  return starts;
}

void CaseSolver::attack(std::vector<Attack::Start> starts, int steps) {
  if (!attack_) {
    const Crown<float>& crown = bounds_.crown();
    attack_ =
        std::make_unique<Attack>(bounds_.goal(), crown.has_bounds() ? &crown.forward() : nullptr);
  }
  starts.resize(std::min<std::size_t>(starts.size(), attack_->lanes()));
  if (!starts.empty()) {
    attack_->run(starts, steps);
  }
  if (is_violated()) {
    outcome_.method = "gradient attack";
  }
}

void CaseSolver::bound() {
  constexpr int kBriefSteps = 12;
  bounds_.run_method();
  if (context_.options().method == Method::Auto && !bounds_.ledger().is_proved() && !is_settled()) {
    attack(worst_corners(), kBriefSteps);
  }
  bounds_.bound_to_second_order();
  bounds_.report_outputs();
}

void CaseSolver::report_progress(std::size_t open, double margin) const {
  if (context_.options().on_progress) {
    context_.options().on_progress({outcome_.subproblems, open, margin});
  }
}

/// Rounds of splitting, each longer than the last up to a point, with an attack between them.
template <class Splitting>
Standing CaseSolver::split(Splitting& splitting, const Patience& goes_on) {
  constexpr std::uint64_t kFirstRound = 64;
  constexpr std::uint64_t kLongestRound = 1024;
  constexpr int kAttackSteps = 25;
  const std::vector<std::uint32_t> clauses = bounds_.ledger().open();
  const std::uint64_t before = outcome_.subproblems;
  Standing standing;
  std::size_t next_clause = 0;
  for (std::uint64_t round = kFirstRound; !is_settled() && goes_on(standing);
       round = std::min(round + round / 4, kLongestRound)) {
    standing = splitting.advance(round);
    outcome_.subproblems = before + standing.subproblems;
    report_progress(splitting.open(), standing.margin);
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
    bounds_.ledger().note(clause, standing.margin, standing.proved);
  }
  stuck_ = standing.stuck;
  return standing;
}

void CaseSolver::split_inputs() {
  outcome_.method = "input splitting";
  // Without bounds over the whole box, every part of it must be shown free of faults.
  if (!bounds_.is_free_of_faults()) {
    bounds_.ledger() = Ledger(bounds_.claims().clauses.size());
  }
  InputSplitting splitting(bounds_.goal(), bounds_.ledger().open());
  if (split(splitting, to_the_end).proved) {
    bounds_.note_free_of_faults();
  }
}

void CaseSolver::split_for_claims(const Patience& goes_on) {
  if (is_settled()) {
    return;
  }
  const std::vector<std::uint32_t> before = bounds_.ledger().open();
  NeuronSplitting splitting(bounds_.goal(), bounds_.tuner(), before);
  const Standing standing = split(splitting, goes_on);
  const std::vector<std::uint32_t> open = splitting.open_clauses();
  for (const std::uint32_t clause : before) {
    if (!standing.stuck && !std::ranges::binary_search(open, clause)) {
      bounds_.ledger().note(clause, standing.closed_margin, true);
    }
  }
}

bool CaseSolver::split_for_ends(std::uint64_t effort) {
  const auto influences = find_influences(bounds_.tuner(), bounds_.claims(), bounds_.ledger());
  return bounds_.tighten([&](std::uint32_t layer) {
    outcome_.subproblems += split_ends(bounds_.tuner(), layer, influences[layer], effort);
    report_progress(bounds_.ledger().open().size(), bounds_.ledger().margin());
  });
}

/// First on CROWN's bounds, for a fifth of a stage, and then on alpha-CROWN's.
/// While the claims' trees show no sign of ending, they make way for trees that tighten the bounds
/// between the layers, and then start afresh.
void CaseSolver::split_neurons() {
  constexpr std::uint64_t kEndsPerClaim = 8;
  outcome_.method = "activation splitting";
  Tuner& tuner = bounds_.tuner();
  tuner.adopt_bounds();
  split_for_claims([budget = stage_length(tuner) / 5](const Standing& now) {
    return now.subproblems <= budget;
  });
  if (is_settled() || !bounds_.tighten()) {
    return;
  }
  for (std::uint64_t budget = stage_length(tuner) + 1;; budget *= kGrowth) {
    split_for_claims(tuner.slots().layers().size() > 1 ? Patience(WhileHopeful(budget))
                                                       : to_the_end);
    if (is_settled() || stuck_ || !split_for_ends(kEndsPerClaim * budget)) {
      return;
    }
  }
}

void CaseSolver::search(bool crown_is_fresh) {
  constexpr std::size_t kFewInputs = 10;
  if (!crown_is_fresh) {
    bounds_.restore();
  }
  if (bounds_.is_within_own_rounding()) {
    bounds_.bound_in_double();
  }
  if (!attack_) {
    attack({}, 0);
  }
  if (bounds_.crown().has_bounds() && varying_inputs(bounds_.goal().box) > kFewInputs) {
    split_neurons();
  }
  if (!is_settled()) {
    split_inputs();
  }
  if (!is_settled()) {
    bounds_.bound_in_double();
  }
  if (is_violated() && !bounds_.goal().is_surely_violated()) {
    const std::vector<float> point = counterexample()->input;
    for (const std::uint32_t clause : bounds_.ledger().open()) {
      attack({{clause, point, 0.01F}}, bounds_.goal().is_surely_violated() ? 0 : 40);
    }
  }
}

std::string CaseSolver::reason() const {
  if (bounds_.is_free_of_faults() && context_.must_stop()) {
    return context_.interrupted() ? "interrupted" : "out of time";
  }
  if (bounds_.is_free_of_faults() && stuck_) {
    return "splitting no longer brings the bound nearer: the margin may be inside the rounding "
           "allowance";
  }
  return bounds_.weakness();
}

}  // namespace onnxverify::search
