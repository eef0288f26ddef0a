// A property's rows, stated on the layers of a Plan.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/refine.h"
#include "plan/directed.h"
#include "spec/query.h"

namespace onnxverify::plan {

/// Cannot hold wherever the sum of its terms is above `limit` or, if `strict`, at least `limit`.
template <class T>
struct ClaimRow {
  std::vector<core::RowTerm<T>> terms;
  double limit = 0;
  bool strict = false;

  [[nodiscard]] bool is_excluded_by(double lower_bound) const {
    return strict ? lower_bound >= limit : lower_bound > limit;
  }
  /// At most lower_bound - limit, and of the same sign.
  [[nodiscard]] double margin(double lower_bound) const;
};

/// One case of a query. It is verified once every clause has been excluded over all of its box.
template <class T>
struct Claims {
  std::vector<ClaimRow<T>> rows;
  /// In the case's order, as places in `rows`.
  std::vector<spec::Clause> clauses;
};

/// A claim that one output of a Softmax beats all the others becomes a claim on its scores, with a
/// margin above the Softmax's error. Those rows are stronger than the ones they replace only when
/// taken together, so a single one says nothing until all have been excluded.
template <class T>
Claims<T> lower_claims(core::Plan plan, const spec::Query& query, const spec::Case& which,
                       core::Semantics semantics);

/// The row's negation: it is excluded exactly where the row surely holds.
template <class T>
ClaimRow<T> lower_negation(core::Plan plan, const spec::Row& row, core::Semantics semantics);

/// The least box of T that holds the case's box and, under Float32, all that its points round to.
template <class T>
void outward_box(const spec::Case& which, core::Semantics semantics, std::span<T> lower,
                 std::span<T> upper);

}  // namespace onnxverify::plan
