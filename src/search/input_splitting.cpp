#include "search/input_splitting.h"

#include <algorithm>

#include "core/primitives/primitives.h"
#include "search/names.h"
#include "search/relaxed.h"

namespace onnxverify::search {
namespace {

/// Chooses the input to halve: the one that is most to blame for the relaxations' cost.
///
/// An unstable neuron costs the bound its coefficient times the gap between its lines, and that gap
/// is in proportion to the width of its input. Moving each input across the box, through the middle
/// of the relaxations, shows how much of that width is whose.
class Blame {
 public:
  explicit Blame(BoxStep<float>& step) : step_(step), net_(step.crown().forward()) {}

  /// For each input. `lane` is the pass's lane for the row that is nearest to a proof.
  const std::vector<float>& of(const std::vector<core::Interval<float>>& box, std::uint32_t lane) {
    blame_.assign(box.size(), 0);
    varying_.clear();
    for (std::uint32_t i = 0; i < box.size(); ++i) {
      if (box[i].lower < box[i].upper) {
        varying_.push_back(i);
      }
    }
    const TunedPass<float>& pass = step_.pass();
    if (varying_.size() >= step_.crown().max_lanes() || pass.slots().layers().empty()) {
      return blame_;
    }
    spread_inputs(box);
    for (std::uint32_t index = 1; index <= pass.slots().layers().back(); ++index) {
      if (pass.slots().group(index) != nullptr) {
        blame_layer(index, lane);
      }
      if (index < pass.slots().layers().back() &&
          pass.backward().is_active(net_.plan().layer(index))) {
        run_relaxed(net_, index);
      }
    }
    return blame_;
  }

 private:
  /// One lane for each varying input at its upper end, and the lanes after them at the centre.
  void spread_inputs(const std::vector<core::Interval<float>>& box) {
    const core::Backward<float>& backward = step_.pass().backward();
    const std::size_t lanes = (varying_.size() + 16) / 16 * 16;
    float* const tiles = backward.coefficients(net_.plan().output()) -
                         std::size_t{net_.plan().output().tile} * backward.lanes();
    net_.set_lanes(lanes);
    for (std::uint32_t index = 0; index < net_.plan().layer_count(); ++index) {
      const core::Layer& layer = net_.plan().layer(index);
      net_.tensor(index) = {tiles + layer.tile * lanes, backward.active(layer)};
    }
    for (std::uint32_t i = 0; i < box.size(); ++i) {
      std::fill_n(net_.row(0, i), lanes, box[i].middle());
    }
    for (std::size_t place = 0; place < varying_.size(); ++place) {
      net_.row(0, varying_[place])[place] = box[varying_[place]].upper;
    }
  }

  void blame_layer(std::uint32_t index, std::uint32_t lane) {
    const TunedPass<float>& pass = step_.pass();
    const core::Layer& layer = net_.plan().layer(index);
    const auto lines = core::line_arrays(net_.forward().relaxation(layer), layer.size);
    const auto& reached = pass.reached(index);
    for (std::size_t i = 0; i < reached.slots.size(); ++i) {
      const std::uint32_t j = reached.neurons[i];
      const core::Interval<float> range = net_.forward().input_bounds(layer)[j];
      const float gap = (lines.upper_slope[j] - lines.lower_slope[j]) * range.middle() +
                        lines.upper_intercept[j] - lines.lower_intercept[j];
      const float a = pass.seen(pass.slots().group(index)->first_slot + reached.slots[i])[lane];
      const float* x = net_.read(net_.plan().input_index(layer), j);
      const float cost = std::abs(a) * gap / (range.upper - range.lower);
      for (std::size_t place = 0; place < varying_.size(); ++place) {
        blame_[varying_[place]] += cost * std::abs(x[place] - x[varying_.size()]);
      }
    }
  }

  BoxStep<float>& step_;
  LaneNetwork net_;
  std::vector<float> blame_;
  std::vector<std::uint32_t> varying_;
};

bool can_halve(core::Interval<float> range) {
  return range.lower < range.middle() && range.middle() < range.upper &&
         range.upper - range.lower > core::kDust<float>;
}

}  // namespace

class InputSplitting::Worker {
 public:
  explicit Worker(Goal& goal) : goal_(goal), step_(goal.context, goal.claims), blame_(step_) {}

  void process(Node& node, Frontier<Node>::Harvest& harvest) {
    constexpr std::uint32_t kMostStalls = 40;
    const double margin = step_.run(node.cell);
    harvest.close(step_.dropped_margin());
    if (step_.crown().has_bounds() && node.cell.clauses.empty()) {
      record_leaf(node);
      return;
    }
    node.stalls = margin > 0.97 * node.margin ? 0 : node.stalls + 1;
    node.margin = std::max(node.margin, plan::round_down<float>(margin));
    const std::optional<std::uint32_t> input =
        node.stalls < kMostStalls ? choose_input(node.cell) : std::nullopt;
    if (!input) {
      settle(node, harvest);
      return;
    }
    const float middle = node.cell.box[*input].middle();
    if (goal_.recorder != nullptr) {
      node.place = goal_.recorder->split_input(node.place, *input, middle);
    }
    harvest.open.push_back(node);
    ++node.place;
    harvest.open.back().cell.box[*input].upper = middle;
    node.cell.box[*input].lower = middle;
    harvest.open.push_back(std::move(node));
  }

 private:
  void record_leaf(const Node& node) const {
    if (goal_.recorder != nullptr) {
      goal_.recorder->close_input(node.place);
    }
  }

  /// A box that halving no longer helps: it holds a counterexample, or only double can prove it.
  void settle(const Node& node, Frontier<Node>::Harvest& harvest) {
    std::vector<float> center;
    Cell<double> cell = {{}, node.cell.clauses, nullptr};
    for (std::size_t i = 0; i < node.cell.box.size(); ++i) {
      center.push_back(
          std::clamp(node.cell.box[i].middle(), goal_.box.lower[i], goal_.box.upper[i]));
      cell.box.push_back({node.cell.box[i].lower, node.cell.box[i].upper});
    }
    const auto claims = plan::lower_claims<double>(goal_.context.plan(), goal_.query, goal_.which,
                                                   goal_.context.semantics());
    BoxStep<double> precise(goal_.context, claims);
    harvest.close(precise.run(cell));
    if (!precise.crown().has_bounds() || !cell.clauses.empty()) {
      harvest.stuck = true;
      goal_.offer(center);
    } else {
      record_leaf(node);
    }
  }

  /// The row of the worst clause that is nearest to excluding it.
  [[nodiscard]] std::optional<std::uint32_t> leading_row(const Cell<float>& cell) const {
    const auto worst = std::ranges::min_element(step_.margins()) - step_.margins().begin();
    std::optional<std::uint32_t> best;
    double highest = -INFINITY;
    for (const std::uint32_t row : goal_.claims.clauses[cell.clauses[worst]]) {
      const Plane plane = step_.plane(row);
      double least = plane.constant;
      for (std::size_t i = 0; i < cell.box.size(); ++i) {
        least += plane.slopes[i] * (plane.slopes[i] > 0 ? cell.box[i].lower : cell.box[i].upper);
      }
      best = least > highest ? row : best;
      highest = std::max(highest, least);
    }
    return best;
  }

  std::optional<std::uint32_t> choose_input(const Cell<float>& cell) {
    const std::optional<std::uint32_t> row =
        step_.crown().has_bounds() ? leading_row(cell) : std::nullopt;
    const std::optional<std::uint32_t> lane = row ? step_.lane_of(*row) : std::nullopt;
    const std::vector<float>* blame = lane ? &blame_.of(cell.box, *lane) : nullptr;
    // The bound's own slope counts a little: it is all there is where no activation is to blame.
    constexpr double kOnSlope = 0.02;
    // Between equal scores, as where nothing is known, the widest share of the whole box wins.
    std::pair<double, double> best = {-1, -1};
    std::optional<std::uint32_t> chosen;
    for (std::uint32_t i = 0; i < cell.box.size(); ++i) {
      const double width = double{cell.box[i].upper} - cell.box[i].lower;
      const double direct = row ? std::abs(step_.plane(*row).slopes[i]) * width : 0;
      const double score = (blame != nullptr ? (*blame)[i] : 0) + kOnSlope * direct;
      const std::pair<double, double> rank = {
          score > 0 ? score : 0, width / (goal_.which.upper[i].upper - goal_.which.lower[i].lower)};
      if (can_halve(cell.box[i]) && rank > best) {
        best = rank;
        chosen = i;
      }
    }
    return chosen;
  }

  Goal& goal_;
  BoxStep<float> step_;
  Blame blame_;
};

InputSplitting::InputSplitting(Goal& goal, std::span<const std::uint32_t> clauses)
    : goal_(goal), frontier_(goal), workers_(goal.context.threads()) {
  const std::size_t inputs = goal.which.lower.size();
  std::vector<float> lower(inputs);
  std::vector<float> upper(inputs);
  plan::outward_box<float>(goal.which, goal.context.semantics(), lower, upper);
  Node root;
  root.cell.clauses.assign(clauses.begin(), clauses.end());
  for (std::size_t i = 0; i < inputs; ++i) {
    root.cell.box.push_back({lower[i], upper[i]});
  }
  frontier_.add(std::move(root));
  if (goal.recorder != nullptr) {
    goal.recorder->plant_inputs();
  }
}

InputSplitting::~InputSplitting() = default;

Standing InputSplitting::advance(std::uint64_t subproblems) {
  constexpr std::size_t kTurn = 8;
  constexpr std::size_t kEnoughToShare = 8;
  const unsigned threads = frontier_.size() >= kEnoughToShare ? goal_.context.threads() : 1;
  frontier_.allow(subproblems);
  parallel_for(threads, threads, [&](std::size_t /*item*/, unsigned index) {
    if (!workers_[index]) {
      workers_[index] = std::make_unique<Worker>(goal_);
    }
    frontier_.work(1, kTurn, threads,
                   [&](std::vector<Node>& nodes, Frontier<Node>::Harvest& harvest) {
                     for (Node& node : nodes) {
                       workers_[index]->process(node, harvest);
                     }
                   });
  });
  return frontier_.standing();
}

std::vector<Attack::Start> InputSplitting::take_leads() const {
  constexpr std::size_t kMostLeads = 32;
  std::vector<Attack::Start> leads;
  // Spread over the heap, whose front holds the worst.
  const std::size_t stride = frontier_.size() / kMostLeads + 1;
  for (std::size_t place = 0; place < frontier_.size(); place += stride) {
    const Cell<float>& cell = frontier_.at(place).cell;
    Attack::Start lead = {
        cell.clauses.empty() ? 0 : cell.clauses[place % cell.clauses.size()], {}, 0};
    for (std::size_t i = 0; i < cell.box.size(); ++i) {
      lead.point.push_back(cell.box[i].middle());
      const float whole = goal_.box.upper[i] - goal_.box.lower[i];
      lead.reach += whole > 0 ? (cell.box[i].upper - cell.box[i].lower) / whole /
                                    static_cast<float>(4 * cell.box.size())
                              : 0;
    }
    leads.push_back(std::move(lead));
  }
  return leads;
}

}  // namespace onnxverify::search
