// From a formula to a Query: multiplies `and` out over `or`, and sorts the disjuncts by their box.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "spec/box.h"
#include "spec/formula.h"
#include "spec/query.h"
#include "spec/source.h"

namespace onnxverify::spec {

/// What a file calls one element of the joined inputs.
using InputNamer = std::function<std::string(std::uint32_t element)>;

/// The number that a finite end of a box encloses. It is asked for only where that matters.
using ExactEnds = std::function<Exact(std::uint32_t element, bool is_upper)>;

/// The places in `box` where `condition` holds, as cases and clauses. Disjuncts that no input
/// meets are dropped. Fails on `source` if none is left, if an input has no bound, or past a limit.
std::vector<Case> make_cases(const Formula& formula, Formula::Id condition, const Box& box,
                             const ExactEnds& exact_ends, const Source& source,
                             const InputNamer& name_of);

/// Narrows every clause of `cases` to where `condition`, which has no input bounds, holds too.
void restrict_cases(std::vector<Case>& cases, const Formula& formula, Formula::Id condition,
                    const Source& source);

}  // namespace onnxverify::spec
