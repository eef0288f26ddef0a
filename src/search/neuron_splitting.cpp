#include "search/neuron_splitting.h"

#include <algorithm>
#include <set>
#include <utility>

#include "search/names.h"

namespace onnxverify::search {

NeuronSplitting::NeuronSplitting(Goal& goal, Tuner& tuner, std::span<const std::uint32_t> clauses)
    : goal_(goal), tuner_(tuner), frontier_(goal), trust_(tuner.crown().threads()) {
  for (const std::uint32_t clause : clauses) {
    Node root;
    root.objective = clause;
    root.place = goal.recorder != nullptr ? goal.recorder->plant(clause) : root.place;
    const std::size_t rows = goal.claims.clauses[clause].size();
    root.weights.assign(rows, 1 / static_cast<float>(rows));
    frontier_.add(std::move(root));
  }
}

void NeuronSplitting::load(TunedPass<float>& pass, std::vector<Node>& nodes) const {
  pass.begin(static_cast<std::uint32_t>(nodes.size()), TunedPass<float>::Ending::AtInput);
  for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
    for (const std::uint32_t row : goal_.claims.clauses[nodes[lane].objective]) {
      pass.lane(lane).rows.push_back(&goal_.claims.rows[row]);
    }
  }
  load_subproblems(pass, nodes);
}

void NeuronSplitting::optimise(Ascent& ascent, std::vector<Node>& nodes) const {
  const bool has_root =
      std::ranges::any_of(nodes, [](const Node& node) { return !node.positions; });
  const std::uint32_t retries = std::ranges::max(nodes, {}, &Node::retries).retries;
  // A leaf that cannot be split gets twice as many steps each time.
  const Ascent::Schedule schedule =
      has_root || retries > 0 ? Ascent::Schedule{(has_root ? 20 : 5) << retries, 0.25F, 0.02F}
                              : kFromParent;
  TunedPass<float>& pass = ascent.pass();
  ascent.keep_inputs(true);
  for (int iteration = 0;; ++iteration) {
    pass.run();
    bool all_proved = true;
    for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
      if (goal_.recorder != nullptr && pass.bound(lane) > 0 && !(nodes[lane].margin > 0)) {
        goal_.recorder->close(nodes[lane].place, pass, lane);
      }
      nodes[lane].margin = std::max(nodes[lane].margin, pass.bound(lane));
      all_proved = all_proved && nodes[lane].margin > 0;
    }
    if (all_proved || iteration == schedule.steps || (iteration > 0 && goal_.must_stop())) {
      return;
    }
    ascent.step(schedule, iteration);
  }
}

void NeuronSplitting::note_leads(const Ascent& ascent, const std::vector<Node>& nodes) {
  constexpr std::size_t kMostLeads = 32;
  const auto worst = std::ranges::min_element(nodes, {}, &Node::margin);
  if (worst->margin > 0) {
    return;
  }
  Attack::Start lead = {worst->objective, std::vector<float>(goal_.box.lower.size()), 0.1F};
  for (std::uint32_t i = 0; i < lead.point.size(); ++i) {
    lead.point[i] = ascent.input(i, static_cast<std::uint32_t>(worst - nodes.begin()));
  }
  const std::scoped_lock lock(leads_mutex_);
  if (leads_.size() == kMostLeads) {
    leads_.erase(leads_.begin());
  }
  leads_.push_back(std::move(lead));
}

void NeuronSplitting::branch(Ascent& ascent, std::vector<Node>& nodes, std::vector<float>& trust,
                             Harvest& harvest) const {
  constexpr std::uint32_t kMostRetries = 5;
  TunedPass<float>& pass = ascent.pass();
  std::vector<bool> wanted;
  wanted.reserve(nodes.size());
  for (const Node& node : nodes) {
    wanted.push_back(!(node.margin > 0));
  }
  const bool any = std::ranges::find(wanted, true) != wanted.end();
  const auto branches =
      any ? choose_branches(pass, wanted, trust) : std::vector<std::optional<Branch>>(nodes.size());
  for (std::uint32_t lane = 0; lane < nodes.size(); ++lane) {
    Node& node = nodes[lane];
    if (!wanted[lane] || (!branches[lane] && node.retries == kMostRetries)) {
      harvest.close(node.margin);
      harvest.stuck = harvest.stuck || wanted[lane];
      continue;
    }
    node.copy_lane(pass, lane);
    node.retries = branches[lane] ? 0 : node.retries + 1;
    if (!branches[lane]) {
      harvest.open.push_back(std::move(node));
      continue;
    }
    if (goal_.recorder != nullptr) {
      node.place = goal_.recorder->split(node.place, branches[lane]->halves[0]);
    }
    for (std::size_t side = 0; side < 2; ++side, ++node.place.node) {
      const float margin = std::max(node.margin, branches[lane]->margins[side]);
      if (margin > 0) {
        if (goal_.recorder != nullptr) {
          goal_.recorder->close(node.place, pass, lane, &branches[lane]->halves[side]);
        }
        harvest.close(margin);
        continue;
      }
      harvest.open.push_back(node);
      harvest.open.back().margin = margin;
      impose(harvest.open.back().restrictions, branches[lane]->halves[side]);
    }
  }
}

Standing NeuronSplitting::advance(std::uint64_t subproblems) {
  const unsigned threads = tuner_.crown().threads();
  frontier_.allow(subproblems);
  parallel_for(threads, threads, [&](std::size_t /*item*/, unsigned worker) {
    Ascent& ascent = tuner_.ascent(worker);
    frontier_.work(proof::kVectorLanes, tuner_.crown().max_lanes(), threads,
                   [&](std::vector<Node>& nodes, Harvest& harvest) {
                     load(ascent.pass(), nodes);
                     optimise(ascent, nodes);
                     note_leads(ascent, nodes);
                     branch(ascent, nodes, trust_[worker], harvest);
                   });
  });
  return frontier_.standing();
}

std::vector<Attack::Start> NeuronSplitting::take_leads() {
  std::ranges::reverse(leads_);
  return std::exchange(leads_, {});
}

std::vector<std::uint32_t> NeuronSplitting::open_clauses() const {
  std::set<std::uint32_t> clauses;
  for (std::size_t place = 0; place < frontier_.size(); ++place) {
    clauses.insert(frontier_.at(place).objective);
  }
  return {clauses.begin(), clauses.end()};
}

}  // namespace onnxverify::search
