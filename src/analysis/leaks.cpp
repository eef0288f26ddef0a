// A walk through the box that draws one position again at each step. Every step is a test: no
// output before that position may change. The walk climbs towards scores that beat a soft mask.
#include "analysis/leaks.h"

#include <algorithm>
#include <cmath>

#include "analysis/probe.h"
#include "analysis/soft_masks.h"
#include "proof/crown.h"

namespace onnxverify::analysis {
namespace {

constexpr std::size_t kMostSteps = 30'000;
/// After the first leak, to find a larger one, which replays in more runtimes.
constexpr std::size_t kFurtherSteps = 500;
/// For each position, before the walk starts afresh.
constexpr std::size_t kStepsInClimb = 24;

double size_of(const Leak& leak) {
  return std::abs(static_cast<double>(leak.output) - leak.other_output);
}

class Walk {
 public:
  Walk(const proof::Context& context, const Suspects& suspects, const spec::Query& domain,
       const spec::Case& which)
      : context_(context),
        suspects_(suspects),
        domain_(domain),
        which_(which),
        soft_layers_(soft_layers(context.plan())),
        probe_(context),
        sampler_(which),
        elements_at_(std::ranges::max(suspects.input_positions) + 1) {
    for (std::uint32_t i = 0; i < suspects.input_positions.size(); ++i) {
      if (suspects.input_positions[i] >= 0) {
        elements_at_[suspects.input_positions[i]].push_back(i);
      }
    }
  }

  std::optional<Leak> run() {
    std::size_t last = kMostSteps;
    for (std::size_t step = 0; step < last && !context_.must_stop(); ++step) {
      if (step % (kStepsInClimb * elements_at_.size()) == 0) {
        here_ = visit(sampler_.point());
      }
      take_step();
      last = best_ ? std::min(last, step + kFurtherSteps) : last;
    }
    return best_;
  }

 private:
  struct Point {
    std::vector<float> input;
    std::vector<float> output;
    /// How near a soft mask is to being beaten.
    double lead = -INFINITY;
  };

  [[nodiscard]] Point visit(std::vector<float> input) const {
    probe_.run(input);
    Point point{std::move(input), {probe_.outputs().begin(), probe_.outputs().end()}};
    for (const std::uint32_t index : soft_layers_) {
      point.lead = std::max(point.lead, probe_.blocked_lead(index));
    }
    return point;
  }

  void take_step() {
    const std::size_t position = sampler_.below(elements_at_.size());
    std::vector<float> input = here_.input;
    sampler_.redraw(elements_at_[position], input);
    Point next = visit(std::move(input));
    compare(next, position);
    if (next.lead >= here_.lead) {
      here_ = std::move(next);
    }
  }

  void compare(const Point& next, std::size_t position) {
    double largest = best_ ? size_of(*best_) : 0;
    std::uint32_t worst = core::kNoElement;
    for (const std::uint32_t j : suspects_.outputs) {
      const double change = std::abs(static_cast<double>(next.output[j]) - here_.output[j]);
      if (suspects_.output_positions[j] < static_cast<Position>(position) && change > largest &&
          std::isfinite(change)) {
        largest = change;
        worst = j;
      }
    }
    if (worst != core::kNoElement && is_allowed(here_) && is_allowed(next)) {
      const auto output_position = static_cast<std::size_t>(suspects_.output_positions[worst]);
      best_ = Leak{here_.input,        next.input, position,
                   output_position,    worst,      here_.output[worst],
                   next.output[worst], {},         false};
    }
  }

  [[nodiscard]] bool is_allowed(const Point& point) const {
    return std::ranges::any_of(which_.clauses, &spec::Clause::empty) ||
           proof::confirm(context_, domain_, which_, point.input);
  }

  const proof::Context& context_;
  const Suspects& suspects_;
  const spec::Query& domain_;
  const spec::Case& which_;
  std::vector<std::uint32_t> soft_layers_;
  Probe probe_;
  Sampler sampler_;
  std::vector<std::vector<std::uint32_t>> elements_at_;
  Point here_;
  std::optional<Leak> best_;
};

/// Whether the enclosures of the output at the two inputs are apart.
bool differs_surely(const proof::Context& parent, Semantics semantics, const Leak& leak) {
  Options options = parent.options();
  options.semantics = semantics;
  options.timeout_seconds -= parent.seconds();
  const proof::Context context(parent.compiled(), options);
  proof::Crown<double> crown(context, context.threads());
  const auto enclose = [&](const std::vector<float>& input, bool by_intervals) {
    for (std::uint32_t i = 0; i < input.size(); ++i) {
      crown.box().set(i, core::Interval<double>::point(input[i]));
    }
    if (!(by_intervals ? crown.propagate_intervals() : crown.propagate())) {
      return core::Interval<double>{-INFINITY, INFINITY};
    }
    if (!by_intervals) {
      crown.refine_outputs();
    }
    const auto element = static_cast<std::uint32_t>(leak.output_element);
    return crown.forward().bounds(context.plan().output())[element];
  };
  const auto are_apart = [&](bool by_intervals) {
    const core::Interval<double> one = enclose(leak.input, by_intervals);
    const core::Interval<double> other = enclose(leak.other_input, by_intervals);
    return one.upper < other.lower || other.upper < one.lower;
  };
  return are_apart(true) || are_apart(false);
}

/// The softmax entries that have no weight at either input, and so did not carry the leak.
Cuts idle_entries(const proof::Context& context, const Leak& leak) {
  const Probe probe(context);
  Cuts cuts;
  for (const std::vector<float>* input : {&leak.input, &leak.other_input}) {
    probe.run(*input);
    for (const std::uint32_t index : soft_layers(context.plan())) {
      std::vector<bool>& idle = cuts[context.compiled().node(index)];
      idle.resize(context.plan().layer(index).size, true);
      for (std::uint32_t j = 0; j < idle.size(); ++j) {
        idle[j] = idle[j] && probe.weight(index, j) == 0;
      }
    }
  }
  return cuts;
}

std::string entry_of(const proof::Context& context, const graph::Graph& graph,
                     std::vector<Position> positions, const Leak& leak) {
  const auto early = static_cast<Position>(leak.output_position);
  for (Position& position : positions) {
    const bool is_bystander =
        position > early && position != static_cast<Position>(leak.input_position);
    position = is_bystander ? kNoPosition : position;
  }
  const Dependence dependence(graph, std::move(positions), idle_entries(context, leak));
  const auto element = static_cast<std::uint32_t>(leak.output_element);
  if (dependence.of_outputs()[element] <= early) {
    return {};
  }
  return graph.nodes[dependence.entry(element, early)].name;
}

}  // namespace

std::optional<Leak> find_leak(const proof::Context& context, const graph::Graph& graph,
                              const Suspects& suspects, const spec::Query& domain,
                              const spec::Case& which) {
  std::optional<Leak> leak = Walk(context, suspects, domain, which).run();
  if (!leak) {
    return std::nullopt;
  }
  leak->every_execution = differs_surely(context, Semantics::Float32, *leak);
  if (context.semantics() == core::Semantics::Real && !leak->every_execution &&
      !differs_surely(context, Semantics::Real, *leak)) {
    return std::nullopt;
  }
  leak->node = entry_of(context, graph, suspects.input_positions, *leak);
  return leak;
}

}  // namespace onnxverify::analysis
