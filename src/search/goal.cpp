#include "search/goal.h"

namespace onnxverify::search {

Goal::Goal(const Context& run, const spec::Query& whole, const spec::Case& part,
           const plan::Claims<float>& lowered)
    : context(run), query(whole), which(part), claims(lowered), box(part) {}

bool Goal::offer(std::span<const float> input) {
  std::optional<Counterexample> point = proof::confirm(context, query, which, input);
  if (!point) {
    return false;
  }
  const std::scoped_lock lock(mutex_);
  if (!sure_) {
    sure_ = point->every_execution || context.semantics() == core::Semantics::Real;
    counterexample_ = std::move(point);
    found_ = true;
  }
  return true;
}

}  // namespace onnxverify::search
