// What is asked of a model, whichever file it came from: boxes of inputs, and what must not happen.
#pragma once

#include <cstdint>
#include <vector>

namespace onnxverify::spec {

/// An exact number, held between two doubles. They are equal if it is a double, and otherwise it is
/// strictly between them, with no float32 strictly between them.
struct Enclosure {
  double lower = 0;
  double upper = 0;
};

/// A coefficient on one element of the joined inputs or the joined outputs.
struct Term {
  enum class Side : std::uint8_t { Input, Output };
  Side side = Side::Output;
  std::uint32_t element = 0;
  Enclosure coefficient;
};

/// The sum of the terms is at most `limit`, or below it if `strict`. No element appears twice.
struct Row {
  std::vector<Term> terms;
  Enclosure limit;
  bool strict = false;
};

/// Unsafe where all of these rows hold, given as places in Query::rows. With none, always unsafe.
/// A linear constraint between inputs is a row with input terms alone, in every clause.
using Clause = std::vector<std::uint32_t>;

/// A box, in the coordinates of the Graph's input, and the clauses that must not hold in it.
struct Case {
  std::vector<Enclosure> lower;
  std::vector<Enclosure> upper;
  std::vector<Clause> clauses;
};

struct Query {
  /// Each distinct row once, so that clauses share their work.
  std::vector<Row> rows;
  /// At least one, none of them empty. Disjuncts with the same box are one case.
  std::vector<Case> cases;
  /// Whether anything is to be proved. Without a property only bounds are wanted.
  bool has_property = false;
};

}  // namespace onnxverify::spec
