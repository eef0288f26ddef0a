#include "spec/disjuncts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <utility>

#include "spec/capacity.h"
#include "spec/constraints.h"

namespace onnxverify::spec {
namespace {

using Id = Formula::Id;
using Kind = Formula::Kind;
/// Rows and bounds that all hold.
using Disjunct = std::vector<Id>;

bool is_atom(Kind kind) {
  return kind == Kind::Row || kind == Kind::Bound;
}

/// At least the size of a formula's expansion. Doubles, since it can be astronomic.
struct Size {
  double disjuncts = 1;
  double literals = 0;

  friend Size operator+(Size a, Size b) {
    return {a.disjuncts + b.disjuncts, a.literals + b.literals};
  }
  friend Size operator*(Size a, Size b) {
    return {a.disjuncts * b.disjuncts, a.literals * b.disjuncts + b.literals * a.disjuncts};
  }
};

// NOLINTBEGIN(misc-no-recursion): the readers limit nesting.

Size measure(const Formula& formula, Id id) {
  if (is_atom(formula.kind(id)) || formula.parts(id).empty()) {
    return {1, 1};
  }
  const bool all = formula.kind(id) == Kind::All;
  Size size{all ? 1.0 : 0.0, 0};
  for (const Id part : formula.parts(id)) {
    size = all ? size * measure(formula, part) : size + measure(formula, part);
  }
  return size;
}

/// Sorts the conjuncts of `id` into rows and bounds, and choices.
void split_conjuncts(const Formula& formula, Id id, Disjunct& atoms, std::vector<Id>& choices) {
  if (formula.kind(id) != Kind::All) {
    (is_atom(formula.kind(id)) ? atoms : choices).push_back(id);
    return;
  }
  for (const Id part : formula.parts(id)) {
    split_conjuncts(formula, part, atoms, choices);
  }
}

/// Every way to extend one of `firsts` by one of `seconds`.
std::vector<Disjunct> product(std::vector<Disjunct> firsts, const std::vector<Disjunct>& seconds) {
  std::vector<Disjunct> result;
  result.reserve(firsts.size() * seconds.size());
  for (Disjunct& first : firsts) {
    for (const Disjunct& second : seconds) {
      Disjunct& both = result.emplace_back();
      if (&second == &seconds.back()) {
        both.swap(first);
      } else {
        both = first;
      }
      both.insert(both.end(), second.begin(), second.end());
    }
  }
  return result;
}

void expand(const Formula& formula, Id id, std::vector<Disjunct>& into);

std::vector<Disjunct> expand_choices(const Formula& formula, Disjunct atoms,
                                     const std::vector<Id>& choices) {
  std::vector<Disjunct> result;
  result.push_back(std::move(atoms));
  for (const Id choice : choices) {
    std::vector<Disjunct> options;
    expand(formula, choice, options);
    result = product(std::move(result), options);
  }
  return result;
}

void expand(const Formula& formula, Id id, std::vector<Disjunct>& into) {
  if (formula.kind(id) == Kind::Any) {
    for (const Id part : formula.parts(id)) {
      expand(formula, part, into);
    }
    return;
  }
  Disjunct atoms;
  std::vector<Id> choices;
  split_conjuncts(formula, id, atoms, choices);
  std::ranges::move(expand_choices(formula, std::move(atoms), choices), std::back_inserter(into));
}

// NOLINTEND(misc-no-recursion)

void check_size(Size size, const Source& source) {
  if (!(size.disjuncts <= kMaxDisjuncts && size.literals <= kMaxLiterals)) {
    source.fail(nullptr, fmt::format("multiplied out, the property is past the limit of {} "
                                     "disjuncts or of {} comparisons in them",
                                     kMaxDisjuncts, kMaxLiterals));
  }
}

void tidy(Clause& clause) {
  std::ranges::sort(clause);
  clause.erase(std::unique(clause.begin(), clause.end()), clause.end());
}

/// One end of a range. `bound` is null if the end comes from the box.
struct End {
  Enclosure at;
  const InputBound* bound = nullptr;
};

End end_of(const InputBound& bound) {
  return {bound.enclosure, &bound};
}

/// Whether an upper end shuts out everything that a lower end lets in.
bool leaves_nothing(const End& lower, const End& upper) {
  if (lower.bound != nullptr && upper.bound != nullptr && lower.at.upper >= upper.at.lower) {
    const int order = (lower.bound->value - upper.bound->value).sign();
    return order > 0 || (order == 0 && (lower.bound->strict || upper.bound->strict));
  }
  return below(upper.at, lower.at);
}

bool tightens(const InputBound& bound, const End& end) {
  return bound.is_upper ? below(bound.enclosure, end.at) : below(end.at, bound.enclosure);
}

/// Sorts disjuncts into cases. Each costs its own length, and a new box the number of inputs.
class CaseBuilder {
 public:
  CaseBuilder(const Formula& formula, const Box& box, const Source& source,
              const InputNamer& name_of)
      : formula_(formula), source_(source), name_of_(name_of), ends_(2 * box.lower.size()) {
    for (std::size_t i = 0; i < box.lower.size(); ++i) {
      ends_[2 * i].at = box.lower[i];
      ends_[2 * i + 1].at = box.upper[i];
    }
  }

  /// Takes what holds in every disjunct, and returns how many rows that is.
  std::size_t share(const Disjunct& atoms) {
    if (!apply(atoms, shared_rows_)) {
      fail_empty();
    }
    replaced_.clear();
    return shared_rows_.size();
  }

  void add(const Disjunct& atoms) {
    Clause clause = shared_rows_;
    if (apply(atoms, clause)) {
      tidy(clause);
      case_of_current_box().clauses.push_back(std::move(clause));
    }
    for (; !replaced_.empty(); replaced_.pop_back()) {
      ends_[replaced_.back().first] = replaced_.back().second;
    }
  }

  std::vector<Case> finish() && {
    for (Case& each : cases_) {
      apply_constraints(each, formula_.rows());
    }
    std::erase_if(cases_, [](const Case& each) { return each.clauses.empty(); });
    if (cases_.empty()) {
      fail_empty();
    }
    for (const Case& each : cases_) {
      check_bounded(each);
    }
    return std::move(cases_);
  }

 private:
  /// A box by how it differs from the shared one: the place in ends_, then the two doubles.
  using Key = std::vector<double>;

  /// Cuts the box by the bounds and adds the rows to `clause`. False if nothing is left of the box.
  bool apply(const Disjunct& atoms, Clause& clause) {
    for (const Id atom : atoms) {
      if (formula_.kind(atom) == Kind::Row) {
        clause.push_back(formula_.row_index(atom));
      } else if (!cut(formula_.bound(atom))) {
        return false;
      }
    }
    return true;
  }

  bool cut(const InputBound& bound) {
    const std::size_t slot = 2 * std::size_t{bound.element} + (bound.is_upper ? 1 : 0);
    const End& other = ends_[slot ^ 1U];
    if (bound.is_upper ? leaves_nothing(other, end_of(bound))
                       : leaves_nothing(end_of(bound), other)) {
      contradiction_ = &bound;
      return false;
    }
    if (tightens(bound, ends_[slot])) {
      replaced_.emplace_back(slot, std::exchange(ends_[slot], end_of(bound)));
    }
    return true;
  }

  Key current_key() {
    slots_.clear();
    for (const auto& change : replaced_) {
      slots_.push_back(static_cast<std::uint32_t>(change.first));
    }
    tidy(slots_);
    Key key;
    key.reserve(3 * slots_.size());
    for (const std::uint32_t slot : slots_) {
      key.insert(key.end(),
                 {static_cast<double>(slot), ends_[slot].at.lower, ends_[slot].at.upper});
    }
    return key;
  }

  Case& case_of_current_box() {
    Key key = current_key();
    const std::uint32_t number = case_numbers_.find_or_add(
        std::accumulate(key.begin(), key.end(), std::uint64_t{0}, mix_hash),
        [&](std::uint32_t known) { return keys_[known] == key; });
    if (number < cases_.size()) {
      return cases_[number];
    }
    keys_.push_back(std::move(key));
    const std::size_t inputs = ends_.size() / 2;
    Case& added = cases_.emplace_back();
    added.lower.resize(inputs);
    added.upper.resize(inputs);
    for (std::size_t i = 0; i < inputs; ++i) {
      added.lower[i] = ends_[2 * i].at;
      added.upper[i] = ends_[2 * i + 1].at;
    }
    if (cases_.size() * inputs > kMaxBoxElements) {
      source_.fail(nullptr, fmt::format("distinct boxes times inputs is past the limit of {}",
                                        kMaxBoxElements));
    }
    return added;
  }

  [[noreturn]] void fail_empty() const {
    if (contradiction_ == nullptr || !keys_.empty()) {
      source_.fail(nullptr, "the region is empty: no input meets all of its constraints");
    }
    source_.fail(contradiction_->place,
                 fmt::format("the region is empty: this bound on {} contradicts its {} bound",
                             name_of_(contradiction_->element),
                             contradiction_->is_upper ? "lower" : "upper"));
  }

  void check_bounded(const Case& each) const {
    for (std::uint32_t i = 0; i < each.lower.size(); ++i) {
      const bool has_lower = std::isfinite(each.lower[i].lower);
      if (!has_lower || !std::isfinite(each.upper[i].upper)) {
        source_.fail(nullptr, fmt::format("{} has no {} bound{}; every input needs both",
                                          name_of_(i), has_lower ? "upper" : "lower",
                                          cases_.size() > 1 ? " in one of the disjuncts" : ""));
      }
    }
  }

  const Formula& formula_;
  const Source& source_;
  const InputNamer& name_of_;
  /// The lower and the upper end of each input in turn.
  std::vector<End> ends_;
  /// What the current disjunct has overwritten in ends_.
  std::vector<std::pair<std::size_t, End>> replaced_;
  std::vector<std::uint32_t> slots_;
  Clause shared_rows_;
  std::vector<Case> cases_;
  std::vector<Key> keys_;
  HashIndex case_numbers_;
  const InputBound* contradiction_ = nullptr;
};

}  // namespace

std::vector<Case> make_cases(const Formula& formula, Formula::Id condition, const Box& box,
                             const Source& source, const InputNamer& name_of) {
  Disjunct shared;
  std::vector<Id> choices;
  split_conjuncts(formula, condition, shared, choices);
  CaseBuilder builder(formula, box, source, name_of);
  Size size{1, static_cast<double>(builder.share(shared))};
  for (const Id choice : choices) {
    size = size * measure(formula, choice);
  }
  check_size(size, source);
  for (const Disjunct& disjunct : expand_choices(formula, {}, choices)) {
    builder.add(disjunct);
  }
  return std::move(builder).finish();
}

void restrict_cases(std::vector<Case>& cases, const Formula& formula, Formula::Id condition,
                    const Source& source) {
  Size size{0, 0};
  for (const Case& each : cases) {
    for (const Clause& clause : each.clauses) {
      size = size + Size{1, static_cast<double>(clause.size())};
    }
  }
  check_size(size * measure(formula, condition), source);
  std::vector<Clause> options;
  expand(formula, condition, options);
  for (Clause& option : options) {
    std::ranges::transform(option, option.begin(), [&](Id id) { return formula.row_index(id); });
  }
  for (Case& each : cases) {
    each.clauses = product(std::move(each.clauses), options);
    std::ranges::for_each(each.clauses, tidy);
  }
}

}  // namespace onnxverify::spec
