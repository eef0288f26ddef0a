// The infix comparisons of a region file: what follows `prove` and `assume`.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "spec/formula.h"
#include "spec/ports.h"
#include "spec/source.h"

namespace onnxverify::spec {

/// Consecutive elements of the joined inputs or outputs, and the one that must win among them.
struct Contest {
  Term::Side side = Term::Side::Output;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  /// argmax, as opposed to argmin.
  bool greatest = true;

  bool operator==(const Contest&) const = default;
};

/// `argmax(y) stable`, waiting for the class of the centre.
struct StableClaim {
  Contest contest;
  /// To be defined by `beaten`, or by `wins` if `negated`.
  Formula::Id placeholder = 0;
  bool negated = false;
};

/// Some other element ties with `winner` or beats it.
Formula::Id beaten(Formula& formula, const Contest& contest, std::uint32_t winner);
/// The opposite of `beaten`.
Formula::Id wins(Formula& formula, const Contest& contest, std::uint32_t winner);

/// What the names in an expression mean.
struct Names {
  Ports inputs;
  /// Empty where only inputs may be named.
  Ports outputs;
  /// Below `input NAME` for any but the first input, `x` could mean two things.
  bool x_is_ambiguous = false;
};

/// Where `text`, a constraint on inputs, holds.
Formula::Id read_assumption(const Source& source, std::string_view text, const Names& names,
                            Formula& formula);

/// Where `text`, a claim, fails. Adds to `stable` the claims that await the centre, and to
/// `contests` those that it does not hold yet.
Formula::Id read_negated_claim(const Source& source, std::string_view text, const Names& names,
                               Formula& formula, std::vector<StableClaim>& stable,
                               std::vector<Contest>& contests);

/// `x[3] in [0.4, 0.6]`.
struct ElementRange {
  std::uint32_t element = 0;
  Exact lower;
  Exact upper;
};

/// Nothing if `text` is not a range.
std::optional<ElementRange> read_element_range(const Source& source, std::string_view text,
                                               const Names& names);

/// Whether `text` starts as a constraint does, as opposed to a statement with a misspelt keyword.
bool starts_expression(std::string_view text, const Names& names);

}  // namespace onnxverify::spec
