// Comparisons joined by `and` and `or`, as both property formats write them.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "spec/hash_index.h"
#include "spec/linear_form.h"
#include "spec/query.h"

namespace onnxverify::spec {

enum class Relation : std::uint8_t { Less, AtMost, Equal, NotEqual, AtLeast, Greater };

/// Reads <, <=, = or ==, !=, >= and >.
std::optional<Relation> parse_relation(std::string_view text);
/// The relation that holds exactly when `relation` does not.
Relation opposite(Relation relation);

/// One side of one input's range.
struct InputBound {
  Exact value;
  /// Of `value`. A strict bound that is a double is held as a number just inside it.
  Enclosure enclosure;
  /// Where it is written.
  const char* place = nullptr;
  std::uint32_t element = 0;
  bool is_upper = false;
  bool strict = false;
};

/// A pool of formulas without negation. Building throws UnplacedError past a limit.
class Formula {
 public:
  using Id = std::uint32_t;
  /// `All` of nothing is true, and `Any` of nothing is false.
  enum class Kind : std::uint8_t { All, Any, Row, Bound };
  /// What a comparison of one input with a number becomes.
  enum class Inputs : std::uint8_t { CutTheBox, StayRows };

  /// `difference` RELATION 0.
  Id compare(LinearForm difference, Relation relation, Inputs inputs, const char* place);
  /// `kind` is All or Any.
  Id join(Kind kind, std::span<const Id> parts);
  /// A formula to be filled in later by `define`. It is false until then.
  Id placeholder() { return join(Kind::Any, {}); }
  void define(Id placeholder, Id meaning) { nodes_[placeholder] = nodes_[meaning]; }

  [[nodiscard]] Kind kind(Id id) const { return nodes_[id].kind; }
  [[nodiscard]] std::span<const Id> parts(Id id) const {
    return std::span(parts_).subspan(nodes_[id].index, nodes_[id].count);
  }
  /// The place in rows() of a formula of kind Row.
  [[nodiscard]] std::uint32_t row_index(Id id) const { return nodes_[id].index; }
  [[nodiscard]] const InputBound& bound(Id id) const { return bounds_[nodes_[id].index]; }
  /// Each distinct row once.
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  /// For a row with inputs alone: what it keeps at or below zero, exactly.
  [[nodiscard]] const LinearForm& constraint(std::uint32_t row) const {
    return constraints_.at(row);
  }
  [[nodiscard]] std::vector<Row> take_rows() && { return std::move(rows_); }

 private:
  struct Node {
    Kind kind;
    /// Into parts_, rows_ or bounds_.
    std::uint32_t index;
    std::uint32_t count;
  };

  Id add(Kind kind, std::size_t index, std::size_t count = 0);
  Id below_zero(const LinearForm& form, bool strict, Inputs inputs, const char* place);
  Id add_bound(const LinearForm& form, bool strict, const char* place);
  Id add_row(const LinearForm& form, bool strict);

  std::vector<Node> nodes_;
  std::vector<Id> parts_;
  std::deque<InputBound> bounds_;
  std::vector<Row> rows_;
  std::map<std::uint32_t, LinearForm> constraints_;
  HashIndex row_numbers_;
  std::size_t total_terms_ = 0;
  std::size_t comparisons_ = 0;
};

}  // namespace onnxverify::spec
