#include "spec/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "spec/capacity.h"
#include "support/deadline.h"

namespace onnxverify::spec {
namespace {

bool same(const Enclosure& a, const Enclosure& b) {
  return a.lower == b.lower && a.upper == b.upper;
}

/// Proofs use rows through their enclosures, so these are what must agree.
bool same(const Row& a, const Row& b) {
  return a.strict == b.strict && same(a.limit, b.limit) &&
         std::ranges::equal(a.terms, b.terms, [](const Term& s, const Term& t) {
           return s.side == t.side && s.element == t.element && same(s.coefficient, t.coefficient);
         });
}

std::uint64_t hash_of(const Row& row) {
  std::uint64_t hash = mix_hash(0, row.limit.lower);
  for (const Term& term : row.terms) {
    hash = mix_hash(
        mix_hash(hash, term.side == Term::Side::Input ? -1.0 - term.element : term.element),
        term.coefficient.lower);
  }
  return hash;
}

}  // namespace

std::optional<Relation> parse_relation(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, Relation>, 7> kSpellings = {{
      {"<=", Relation::AtMost},
      {">=", Relation::AtLeast},
      {"<", Relation::Less},
      {">", Relation::Greater},
      {"==", Relation::Equal},
      {"=", Relation::Equal},
      {"!=", Relation::NotEqual},
  }};
  for (const auto& [spelling, relation] : kSpellings) {
    if (text == spelling) {
      return relation;
    }
  }
  return std::nullopt;
}

Relation opposite(Relation relation) {
  static constexpr std::array kOpposites = {Relation::AtLeast,  Relation::Greater,
                                            Relation::NotEqual, Relation::Equal,
                                            Relation::Less,     Relation::AtMost};
  return kOpposites[static_cast<std::size_t>(relation)];
}

Formula::Id Formula::compare(LinearForm difference, Relation relation, Inputs inputs,
                             const char* place) {
  // A comparison takes hardly longer than a reading of the clock.
  if (++comparisons_ % 64 == 0) {
    Deadline::check();
  }
  difference.simplify();
  const bool strict =
      relation == Relation::Less || relation == Relation::Greater || relation == Relation::NotEqual;
  if (relation == Relation::AtLeast || relation == Relation::Greater) {
    difference.negate();
  }
  const Id first = below_zero(difference, strict, inputs, place);
  if (relation != Relation::Equal && relation != Relation::NotEqual) {
    return first;
  }
  difference.negate();
  const std::array both = {first, below_zero(difference, strict, inputs, place)};
  return join(strict ? Kind::Any : Kind::All, both);
}

Formula::Id Formula::join(Kind kind, std::span<const Id> parts) {
  if (parts.size() == 1) {
    return parts.front();
  }
  const Id id = add(kind, parts_.size(), parts.size());
  parts_.insert(parts_.end(), parts.begin(), parts.end());
  return id;
}

Formula::Id Formula::add(Kind kind, std::size_t index, std::size_t count) {
  if (nodes_.size() == kMaxFormulaNodes) {
    throw UnplacedError(fmt::format(
        "the property is past the limit of {} comparisons and connectives", kMaxFormulaNodes));
  }
  nodes_.push_back({kind, static_cast<std::uint32_t>(index), static_cast<std::uint32_t>(count)});
  return static_cast<Id>(nodes_.size() - 1);
}

Formula::Id Formula::below_zero(const LinearForm& form, bool strict, Inputs inputs,
                                const char* place) {
  if (form.summands.empty()) {
    const bool holds = strict ? form.constant.sign() < 0 : form.constant.sign() <= 0;
    return join(holds ? Kind::All : Kind::Any, {});
  }
  const bool one_input = form.summands.size() == 1 && form.summands[0].side == Term::Side::Input;
  return one_input && inputs == Inputs::CutTheBox ? add_bound(form, strict, place)
                                                  : add_row(form, strict);
}

Formula::Id Formula::add_bound(const LinearForm& form, bool strict, const char* place) {
  const LinearForm::Summand& summand = form.summands.front();
  const bool is_upper = summand.coefficient.sign() > 0;
  Exact value = -form.constant / summand.coefficient;
  Enclosure enclosure = value.enclose();
  if (strict && enclosure.lower == enclosure.upper) {
    // A proof then covers the closed range, and a counterexample stays off its end.
    double& inner = is_upper ? enclosure.lower : enclosure.upper;
    inner = std::nextafter(inner, is_upper ? -HUGE_VAL : HUGE_VAL);
  }
  bounds_.push_back({std::move(value), enclosure, place, summand.element, is_upper, strict});
  return add(Kind::Bound, bounds_.size() - 1);
}

Formula::Id Formula::add_row(const LinearForm& form, bool strict) {
  Row row{.terms = {}, .limit = (-form.constant).enclose(), .strict = strict};
  row.terms.reserve(form.summands.size());
  for (const LinearForm::Summand& summand : form.summands) {
    row.terms.push_back({summand.side, summand.element, summand.coefficient.enclose()});
  }
  const bool is_constraint = row.terms.back().side == Term::Side::Input;  // Outputs sort last.
  const std::uint32_t number = row_numbers_.find_or_add(hash_of(row), [&](std::uint32_t known) {
    return same(rows_[known], row) && (!is_constraint || constraint(known) == form);
  });
  if (number < rows_.size()) {
    return add(Kind::Row, number);
  }
  total_terms_ += row.terms.size();
  if (total_terms_ > kMaxTotalTerms) {
    throw UnplacedError(fmt::format("the property is past the limit of {} terms", kMaxTotalTerms));
  }
  if (is_constraint) {
    constraints_.emplace_hint(constraints_.end(), number, form);
  }
  rows_.push_back(std::move(row));
  return add(Kind::Row, rows_.size() - 1);
}

}  // namespace onnxverify::spec
