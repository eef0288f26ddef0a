#include "spec/disjuncts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>
#include <utility>

#include "spec/capacity.h"
#include "spec/constraints.h"
#include "support/deadline.h"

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
    Deadline::check();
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

std::size_t slot_of(std::uint32_t element, bool is_upper) {
  return 2 * std::size_t{element} + (is_upper ? 1 : 0);
}

std::size_t slot_of(const InputBound* bound) {
  return slot_of(bound->element, bound->is_upper);
}

bool is_same_bound(const InputBound* a, const InputBound* b) {
  return slot_of(a) == slot_of(b) && a->strict == b->strict && a->value == b->value;
}

/// Sorts disjuncts into cases. Each costs its own length, and a new box the number of inputs.
class CaseBuilder {
 public:
  CaseBuilder(const Formula& formula, const Box& box, const ExactEnds& exact_ends,
              const Source& source, const InputNamer& name_of)
      : formula_(formula),
        exact_ends_(exact_ends),
        source_(source),
        name_of_(name_of),
        ends_(2 * box.lower.size()) {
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
    Deadline::check();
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
    ConstraintCheck constraints(formula_);
    for (std::size_t i = 0; i < cases_.size(); ++i) {
      constraints.apply(cases_[i], [&](std::uint32_t element, bool is_upper) {
        return written_end(keys_[i], slot_of(element, is_upper));
      });
    }
    std::erase_if(cases_, [](const Case& each) { return each.clauses.empty(); });
    if (cases_.empty()) {
      fail_empty();
    }
    for (const Case& each : cases_) {
      check_bounded(each);
    }
    if (!constraints.found_a_point()) {
      source_.fail(nullptr, fmt::format("whether any input meets the linear constraints is not "
                                        "decided within the limit of {} steps of exact arithmetic",
                                        kMaxSimplexWork));
    }
    return std::move(cases_);
  }

 private:
  /// A box by the bounds in which it differs from the shared one, in the order of ends_.
  using Key = std::vector<const InputBound*>;

  [[nodiscard]] ExactEnd exact_end(std::size_t slot) const {
    const InputBound* bound = ends_[slot].bound;
    return bound != nullptr
               ? ExactEnd{bound->value, bound->strict}
               : ExactEnd{exact_ends_(static_cast<std::uint32_t>(slot / 2), slot % 2 != 0)};
  }

  [[nodiscard]] std::optional<ExactEnd> written_end(const Key& key, std::size_t slot) const {
    const auto own = std::ranges::lower_bound(key, slot, {}, [](auto* b) { return slot_of(b); });
    if (own != key.end() && slot_of(*own) == slot) {
      return ExactEnd{(*own)->value, (*own)->strict};
    }
    return std::isfinite(ends_[slot].at.lower) ? std::optional(exact_end(slot)) : std::nullopt;
  }

  /// Whether the bound shuts out the end in `slot`: -1 if not, 1 if so, and 0 if it is that number.
  [[nodiscard]] int shuts_out(const InputBound& bound, std::size_t slot) const {
    const Enclosure& end = ends_[slot].at;
    const bool apart = bound.enclosure.upper < end.lower || end.upper < bound.enclosure.lower;
    const int above = apart ? (below(end, bound.enclosure) ? 1 : -1)
                            : (bound.value - exact_end(slot).value).sign();
    return bound.is_upper ? -above : above;
  }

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
    const std::size_t slot = slot_of(&bound);
    if (const int other = shuts_out(bound, slot ^ 1U);
        other > 0 || (other == 0 && (bound.strict || exact_end(slot ^ 1U).strict))) {
      contradiction_ = &bound;
      return false;
    }
    if (const int own = shuts_out(bound, slot);
        own > 0 || (own == 0 && bound.strict && !exact_end(slot).strict)) {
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
    Key key(slots_.size());
    std::ranges::transform(slots_, key.begin(),
                           [&](std::size_t slot) { return ends_[slot].bound; });
    return key;
  }

  Case& case_of_current_box() {
    Key key = current_key();
    std::uint64_t hash = 0;
    for (const InputBound* bound : key) {
      hash = mix_hash(mix_hash(hash, static_cast<double>(slot_of(bound))), bound->enclosure.lower);
    }
    const std::uint32_t number = case_numbers_.find_or_add(hash, [&](std::uint32_t known) {
      return std::ranges::equal(keys_[known], key, is_same_bound);
    });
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
  const ExactEnds& exact_ends_;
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
                             const ExactEnds& exact_ends, const Source& source,
                             const InputNamer& name_of) {
  Disjunct shared;
  std::vector<Id> choices;
  split_conjuncts(formula, condition, shared, choices);
  CaseBuilder builder(formula, box, exact_ends, source, name_of);
  Size size{1, static_cast<double>(builder.share(shared))};
  for (const Id choice : choices) {
    size = size * measure(formula, choice);
  }
  check_size(size, source);
  try {
    for (const Disjunct& disjunct : expand_choices(formula, {}, choices)) {
      builder.add(disjunct);
    }
    return std::move(builder).finish();
  } catch (const UnplacedError& error) {
    source.fail(nullptr, fmt::format("in a bound that the constraints imply, {}", error.what()));
  }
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
