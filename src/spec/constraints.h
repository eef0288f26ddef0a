// Linear constraints between inputs: the bounds that they imply, and whether anything meets them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "spec/capacity.h"
#include "spec/formula.h"
#include "spec/query.h"
#include "spec/simplex.h"

namespace onnxverify::spec {

/// An end of a case's box as it was written, or nothing if none was.
using WrittenEnds = std::function<std::optional<ExactEnd>(std::uint32_t element, bool is_upper)>;

/// Serves all the cases of one region, which share its limits on work.
class ConstraintCheck {
 public:
  explicit ConstraintCheck(const Formula& formula) : formula_(formula) {}

  /// Fills in missing ends of the box from the constraints that all of its clauses share, then
  /// drops each clause whose constraints provably leave nothing of the box.
  void apply(Case& each, const WrittenEnds& written);

  /// Whether some clause is known, exactly, to leave a point. If not, and clauses are left, then
  /// their boxes are unbounded or the work has run out.
  [[nodiscard]] bool found_a_point() const { return found_a_point_; }

 private:
  const Formula& formula_;
  std::size_t search_work_ = 0;
  std::ptrdiff_t exact_work_left_ = kMaxSimplexWork;
  bool found_a_point_ = false;
};

}  // namespace onnxverify::spec
