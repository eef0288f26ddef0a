#include "plan/claims.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "core/primitives/groups.h"
#include "core/primitives/softmax.h"

namespace onnxverify::plan {
namespace {

using core::Primitive;
using core::Semantics;

struct Neuron {
  std::uint32_t layer;
  std::uint32_t index;
  bool operator==(const Neuron&) const = default;
  bool operator<(const Neuron& other) const {
    return std::pair(layer, index) < std::pair(other.layer, other.index);
  }
};

/// The neuron that an output is a copy of.
Neuron origin_of(core::Plan plan, std::uint32_t element) {
  Neuron neuron = {plan.output_index(), element};
  while (true) {
    const core::Layer& layer = plan.layer(neuron.layer);
    if (layer.primitive == Primitive::Concat) {
      std::uint32_t place = 0;
      for (; neuron.index >= plan.input(layer, place).size; ++place) {
        neuron.index -= plan.input(layer, place).size;
      }
      neuron.layer = plan.input_index(layer, place);
    } else if (layer.primitive == Primitive::Sum && core::Groups(plan, layer).width == 1 &&
               core::Groups(plan, layer).index[neuron.index] != core::kNoElement) {
      neuron = {plan.input_index(layer), core::Groups(plan, layer).index[neuron.index]};
    } else {
      return neuron;
    }
  }
}

/// "winner <= rival", between two outputs of one row of an unmasked Softmax.
struct Contest {
  Neuron winner;
  std::uint32_t rival;
};

std::optional<Contest> contest_of(core::Plan plan, const spec::Row& row) {
  const auto is_output_times = [&](std::size_t place, double sign) {
    const spec::Term& term = row.terms[place];
    return term.side == spec::Term::Side::Output && term.coefficient.lower == sign &&
           term.coefficient.upper == sign;
  };
  if (row.terms.size() != 2 || row.limit.lower != 0 || row.limit.upper != 0) {
    return std::nullopt;
  }
  const std::size_t first = is_output_times(0, 1) ? 0 : 1;
  if (!is_output_times(first, 1) || !is_output_times(1 - first, -1)) {
    return std::nullopt;
  }
  const Neuron winner = origin_of(plan, row.terms[first].element);
  const Neuron rival = origin_of(plan, row.terms[1 - first].element);
  const core::Layer& layer = plan.layer(winner.layer);
  if (winner.layer != rival.layer || winner == rival || layer.primitive != Primitive::Softmax) {
    return std::nullopt;
  }
  const auto& softmax = plan.parameters<core::SoftmaxParameters>(layer);
  if (softmax.mask_at != 0 || winner.index / softmax.width != rival.index / softmax.width) {
    return std::nullopt;
  }
  return Contest{winner, rival.index};
}

/// The rows that are clauses by themselves, and whose winner faces every rival in such a row. A
/// winner that leads them all is far from underflow, where a Softmax would tie different scores.
std::map<std::uint32_t, Contest> complete_contests(core::Plan plan, const spec::Query& query,
                                                   const spec::Case& which) {
  std::map<std::uint32_t, Contest> contests;
  std::map<Neuron, std::set<std::uint32_t>> rivals;
  for (const spec::Clause& clause : which.clauses) {
    if (const auto contest =
            clause.size() == 1 ? contest_of(plan, query.rows[clause[0]]) : std::nullopt) {
      contests.emplace(clause[0], *contest);
      rivals[contest->winner].insert(contest->rival);
    }
  }
  std::erase_if(contests, [&](const auto& entry) {
    const Neuron winner = entry.second.winner;
    return rivals[winner].size() + 1 <
           plan.parameters<core::SoftmaxParameters>(plan.layer(winner.layer)).width;
  });
  return contests;
}

template <class T>
ClaimRow<T> on_scores(core::Plan plan, const Contest& contest, bool strict, Semantics semantics) {
  const core::Layer& softmax = plan.layer(contest.winner.layer);
  const std::uint32_t scores = plan.input_index(softmax);
  // Each of the two weights has its error, and the third share is for underflow.
  const double error =
      core::softmax_log_error(plan, semantics, softmax, double{core::kVanishingGap});
  return {
      {{scores, contest.winner.index, 1, 0}, {scores, contest.rival, -1, 0}}, 3 * error, strict};
}

template <class T>
std::vector<core::RowTerm<T>> lower_terms(core::Plan plan, const spec::Row& row, double sign,
                                          Semantics semantics) {
  std::vector<core::RowTerm<T>> terms;
  for (const spec::Term& term : row.terms) {
    const bool on_input = term.side == spec::Term::Side::Input;
    const T coefficient = round_up<T>(term.coefficient.lower);
    double uncertainty = std::max(std::abs(term.coefficient.upper - coefficient),
                                  coefficient - term.coefficient.lower);
    // The property may speak of a real point while the network gets the float32 that it rounds to.
    uncertainty +=
        on_input && semantics == Semantics::Float32 ? std::abs(coefficient) * 0x1p-23 : 0;
    // A subnormal coefficient may be read as 0.
    uncertainty += coefficient != 0 && std::abs(coefficient) < core::kDust<T> ? core::kDust<T> : 0;
    terms.push_back({on_input ? 0 : plan.output_index(), term.element,
                     static_cast<T>(sign) * coefficient,
                     uncertainty == 0 ? 0 : round_up<T>(core::up<3>(uncertainty))});
  }
  return terms;
}

}  // namespace

template <class T>
double ClaimRow<T>::margin(double lower_bound) const {
  const double difference = lower_bound - limit;
  return limit == 0 || difference == 0 ? difference : std::nextafter(difference, -INFINITY);
}

template <class T>
Claims<T> lower_claims(core::Plan plan, const spec::Query& query, const spec::Case& which,
                       Semantics semantics) {
  const std::map<std::uint32_t, Contest> contests = complete_contests(plan, query, which);
  Claims<T> claims;
  claims.clauses = which.clauses;
  std::unordered_map<std::uint32_t, std::uint32_t> places;
  for (spec::Clause& clause : claims.clauses) {
    for (std::uint32_t& id : clause) {
      const auto [place, is_new] =
          places.try_emplace(id, static_cast<std::uint32_t>(claims.rows.size()));
      const spec::Row& row = query.rows[id];
      if (is_new && contests.contains(id)) {
        claims.rows.push_back(on_scores<T>(plan, contests.at(id), row.strict, semantics));
      } else if (is_new) {
        claims.rows.push_back(
            {lower_terms<T>(plan, row, 1, semantics), row.limit.upper, row.strict});
      }
      id = place->second;
    }
  }
  return claims;
}

template <class T>
ClaimRow<T> lower_negation(core::Plan plan, const spec::Row& row, Semantics semantics) {
  return {lower_terms<T>(plan, row, -1, semantics), -row.limit.lower, !row.strict};
}

template <class T>
void outward_box(const spec::Case& which, Semantics semantics, std::span<T> lower,
                 std::span<T> upper) {
  const bool rounds = semantics == Semantics::Float32;
  for (std::size_t i = 0; i < lower.size(); ++i) {
    lower[i] =
        rounds ? round_down<float>(which.lower[i].lower) : round_down<T>(which.lower[i].lower);
    upper[i] = rounds ? round_up<float>(which.upper[i].upper) : round_up<T>(which.upper[i].upper);
  }
}

#define ONNXVERIFY_INSTANTIATE(T)                                                                \
  template struct ClaimRow<T>;                                                                   \
  template Claims<T> lower_claims(core::Plan, const spec::Query&, const spec::Case&, Semantics); \
  template ClaimRow<T> lower_negation(core::Plan, const spec::Row&, Semantics);                  \
  template void outward_box(const spec::Case&, Semantics, std::span<T>, std::span<T>);
ONNXVERIFY_FOR_EACH_SCALAR(ONNXVERIFY_INSTANTIATE)

}  // namespace onnxverify::plan
