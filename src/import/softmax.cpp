#include "import/softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "import/algebra.h"
#include "import/reduce.h"

namespace onnxverify::import {
namespace {

using graph::MaskEntry;
using Mask = std::vector<MaskEntry>;

constexpr double kBlocked = -std::numeric_limits<double>::infinity();
/// An offset at or below this is meant to hide a score, not to bias it.
constexpr double kPenalty = -1000;
/// Add and Where nodes that one mask may stand for, each with its rounding.
constexpr int kMaxMaskSteps = 4;
constexpr int kMaxNodesBack = 16;

bool can_be_offsets(const Value& constant) {
  bool valid = constant.is_exact() && is_float(constant.type);
  for (std::size_t j = 0, size = constant.size(); valid && j < size; ++j) {
    valid = constant.real(j) < -kBlocked;
  }
  return valid;
}

/// One Add or Where on the scores, which are its input `scores`.
struct Step {
  std::size_t scores;
  Mask mask;
};

std::optional<Step> as_step(Call& node) {
  const bool where = node.is("Where");
  if (!node.is("Add") && !(where && node.input(0).is_constant())) {
    return std::nullopt;
  }
  const std::size_t first = where ? 1 : 0;
  const bool constant_first = node.input(first).is_constant();
  const std::size_t scores = constant_first ? first + 1 : first;
  const Value& constant = node.input(constant_first ? first : first + 1);
  const Value& result = node.result();
  if (!can_be_offsets(constant) || node.input(scores).is_constant() ||
      node.input(scores).size() != result.size()) {
    return std::nullopt;
  }
  Builder& builder = node.builder();
  builder.charge(4 * result.size());
  const Value offsets = broadcast(builder, constant, result.shape);
  const Value condition = where ? broadcast(builder, node.input(0), result.shape) : Value();
  Step step{scores, Mask(result.size())};
  for (std::size_t j = 0; j < step.mask.size(); ++j) {
    if (!where || (condition.integer(j) != 0) == constant_first) {
      step.mask[j] = {offsets.real(j), where};
    }
  }
  return step;
}

/// The one entry that does `earlier` and then `later`. Two finite offsets are joined only if their
/// sum is exact and cancels nothing, so that roundings stay relative to the score and the sum.
std::optional<MaskEntry> compose(MaskEntry earlier, MaskEntry later) {
  if (later.replaces) {
    return later;
  }
  const double a = earlier.offset;
  const double b = later.offset;
  const double sum = a + b;
  if (sum == kBlocked || a == 0 || b == 0 || ((a < 0) == (b < 0) && sum - a == b && sum - b == a)) {
    return MaskEntry{sum, earlier.replaces};
  }
  return std::nullopt;
}

std::optional<Mask> compose(Mask earlier, const Mask& later) {
  for (std::size_t j = 0; j < later.size(); ++j) {
    const std::optional<MaskEntry> entry = compose(earlier[j], later[j]);
    if (!entry) {
      return std::nullopt;
    }
    earlier[j] = *entry;
  }
  return earlier;
}

bool keeps_order(const Call& node) {
  return node.is_one_of({"Reshape", "Flatten", "Squeeze", "Unsqueeze"});
}

/// A product or quotient of the scores and one positive number.
bool is_temperature(Call& node) {
  if (!node.is("Mul") && !node.is("Div")) {
    return false;
  }
  const Value& number = node.input(1);
  return number.is_constant() && number.size() == 1 && number.real(0) > 0 &&
         is_ordinary(number.real(0)) && is_ordinary(1 / number.real(0));
}

bool is_hard(const MaskEntry& entry) {
  return entry.offset == kBlocked || (entry.offset == 0 && !entry.replaces);
}

/// The mask with `order`'s axes, one period of it.
Mask arrange_mask(Builder& builder, const Scores& scores, const Axes& order, std::size_t width) {
  if (scores.mask.empty()) {
    return {};
  }
  const auto size = static_cast<std::int64_t>(scores.mask.size());
  const Value positions =
      transpose(builder, make_integers(sequence(size), scores.value.shape), order);
  Mask mask(scores.mask.size());
  for (std::size_t j = 0; j < mask.size(); ++j) {
    mask[j] = scores.mask[positions.source(j)];
  }
  keep_one_period(mask, width, [](const MaskEntry& a, const MaskEntry& b) {
    return a.offset == b.offset && a.replaces == b.replaces;
  });
  return mask;
}

/// The axes, if input 1 of the node is that reduction of its input 0 and broadcasts back.
std::optional<Axes> reduces_own_input(Call& node, std::string_view reduction) {
  std::optional<Call> reduce = node.producer(1, reduction);
  if (!reduce || !same_variable(reduce->input(0), node.input(0))) {
    return std::nullopt;
  }
  Axes axes = reduced_axes(*reduce);
  if (reduce->result().shape != reduced_shape(node.input(0).shape, axes)) {
    return std::nullopt;
  }
  return axes;
}

}  // namespace

bool is_mask(const Value& constant) {
  if (!can_be_offsets(constant)) {
    return false;
  }
  bool penalises = false;
  for (std::size_t j = 0, size = constant.size(); j < size; ++j) {
    penalises = penalises || constant.real(j) <= kPenalty;
  }
  return penalises;
}

Scores unmask(Call& call, std::size_t i) {
  Scores scores{call.floats(i), {}};
  Mask so_far;
  std::optional<Call> temperature;
  std::optional<Call> node = call.producer(i);
  for (int back = 0, steps = 0; node && back < kMaxNodesBack && steps < kMaxMaskSteps; ++back) {
    if (keeps_order(*node) || (!temperature && is_temperature(*node))) {
      temperature = keeps_order(*node) ? temperature : node;
      node = node->producer(0);
      continue;
    }
    const std::optional<Step> step = as_step(*node);
    std::optional<Mask> joined = step ? compose(step->mask, so_far) : std::nullopt;
    // Only a hard mask can change places with a scaling of the scores.
    if (!step || !joined || (temperature && !std::ranges::all_of(step->mask, is_hard))) {
      break;
    }
    so_far = std::move(*joined);
    if (std::ranges::any_of(step->mask, [](const MaskEntry& e) { return e.offset <= kPenalty; })) {
      Value unmasked = node->floats(step->scores);
      if (temperature) {
        unmasked = (temperature->is("Mul") ? multiply : divide)(call.builder(), unmasked,
                                                                temperature->floats(1));
      }
      scores = {reshape(unmasked, scores.value.shape), so_far};
    }
    node = node->producer(step->scores);
    ++steps;
  }
  return scores;
}

Value softmax(Builder& builder, const Scores& scores, const Axes& axes, graph::Softmax kind) {
  const Value& x = scores.value;
  const Axes order = order_with_last(axes, x.rank());
  const Value runs = transpose(builder, x, order);
  kind.width = static_cast<std::uint32_t>(width_over(x, axes));
  kind.mask = arrange_mask(builder, scores, order, kind.width);
  if (axes.size() < x.rank()) {
    kind.queries = static_cast<std::uint32_t>(runs.shape[x.rank() - axes.size() - 1]);
  }
  const NodeId node = builder.emit(std::move(kind), {builder.materialize(runs)}, x.size());
  return transpose(builder, make_variable(node, runs.shape), inverse(order));
}

std::optional<Value> match_softmax(Call& call) {
  std::optional<Call> exp = call.is("Div") ? call.producer(0, "Exp") : std::nullopt;
  const std::optional<Axes> axes = exp ? reduces_own_input(call, "ReduceSum") : std::nullopt;
  if (!exp || !axes) {
    return std::nullopt;
  }
  graph::Softmax kind;
  std::optional<Call> shifted = exp->producer(0, "Sub");
  kind.spelled_out = !shifted || reduces_own_input(*shifted, "ReduceMax") != axes;
  return softmax(call.builder(), unmask(kind.spelled_out || !shifted ? *exp : *shifted, 0), *axes,
                 kind);
}

std::optional<Value> match_guarded_softmax(Call& call) {
  Builder& builder = call.builder();
  std::optional<Call> test = call.producer(0, "IsNaN");
  Value weights = call.input(2);
  if (!test || !same_variable(test->input(0), weights) || !is_all(call.input(1), 0) ||
      common_shape(call.input(1).shape, weights.shape) != weights.shape) {
    return std::nullopt;
  }
  const auto* unguarded = builder.operation<graph::Softmax>(weights.node);
  if (unguarded == nullptr || unguarded->logarithm) {
    return std::nullopt;
  }
  builder.charge(4 * unguarded->mask.size());
  graph::Softmax guarded = *unguarded;
  guarded.guards_empty_rows = true;
  weights.node =
      builder.emit_again(weights.node, std::move(guarded), builder.node(weights.node).inputs);
  return weights;
}

}  // namespace onnxverify::import
