// Einsum of one or two operands, as views around one Sum or one matrix product.
#include <algorithm>
#include <array>
#include <iterator>
#include <string>

#include "import/algebra.h"
#include "import/capacity.h"
#include "import/matrices.h"
#include "import/operators.h"
#include "import/reduce.h"

namespace onnxverify::import {
namespace {

/// A character for each axis. Those of an ellipsis are the last ones before kAfterEllipsis, so they
/// line up from the right and sort before all letters.
using Labels = std::string;
constexpr char kAfterEllipsis = 'A';
constexpr std::string_view kEllipsis = "...";

struct Operand {
  Value value;
  Labels labels;
};

bool has(const Labels& labels, char label) {
  return labels.find(label) != Labels::npos;
}

/// Those of `labels` that `others` has, or with `wanted` false those that it lacks.
Labels among(Labels labels, const Labels& others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return has(others, label) != wanted; });
  return labels;
}

Labels ellipsis_labels(std::size_t count) {
  Labels labels;
  for (; count > 0; --count) {
    labels += static_cast<char>(kAfterEllipsis - count);
  }
  return labels;
}

Labels read_term(const std::string& term, std::size_t ellipsis_axes) {
  const std::size_t dots = term.find(kEllipsis);
  Labels labels = term;
  if (dots != std::string::npos) {
    labels.erase(dots, kEllipsis.size());
  }
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (labels.size() > kMaxRank || !std::ranges::all_of(labels, is_letter)) {
    refuse("`{}` is not a term of an equation", term);
  }
  return dots != std::string::npos ? labels.insert(dots, ellipsis_labels(ellipsis_axes)) : labels;
}

Operand read_operand(const Value& value, const std::string& term) {
  const std::size_t letters = read_term(term, 0).size();
  Operand operand{value, read_term(term, value.rank() - std::min(letters, value.rank()))};
  if (operand.labels.size() != value.rank() || value.size() == 0) {
    refuse("`{}` does not fit shape {}", term, to_text(value.shape));
  }
  return operand;
}

/// `all` are the labels of the operands, one after another.
Labels read_result(const std::optional<std::string>& term, Labels all) {
  const Labels ellipsis = among(ellipsis_labels(kMaxRank), all);
  if (!term) {
    Labels once = among(all, ellipsis, false);
    std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
    std::ranges::sort(once);
    return ellipsis + once;
  }
  Labels labels = read_term(*term, ellipsis.size());
  for (const char label : labels) {
    if (!has(all, label) || std::ranges::count(labels, label) > 1) {
      refuse("the result `{}` repeats an index, or has one that no operand has", *term);
    }
  }
  return labels;
}

Shape without_axis(Shape shape, std::size_t axis) {
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return shape;
}

/// The elements with the same coordinate on two axes, along the first of them.
Value diagonal(Builder& builder, const Value& x, std::size_t first, std::size_t second) {
  const std::int64_t extent = x.shape[first];
  if (x.shape[second] != extent) {
    refuse("shape {} has no diagonal along axes {} and {}", to_text(x.shape), first, second);
  }
  Axes side_by_side = axis_range(0, x.rank());
  std::erase(side_by_side, second);
  side_by_side.insert(side_by_side.begin() + static_cast<std::ptrdiff_t>(first), second);
  Shape merged = without_axis(x.shape, second);
  merged[first] *= extent;
  const Value squares = reshape(transpose(builder, x, side_by_side), merged);
  return take(builder, squares, first, sequence(extent, 0, extent + 1));
}

/// Each label once, and none for an axis of extent 1, which only broadcasts.
Operand simplify(Builder& builder, Operand x) {
  for (std::size_t axis = x.labels.size(); axis-- > 0;) {
    if (const std::size_t first = x.labels.find(x.labels[axis]); first != axis) {
      x.value = diagonal(builder, x.value, first, axis);
    } else if (x.value.shape[axis] == 1) {
      x.value = reshape(x.value, without_axis(x.value.shape, axis));
    } else {
      continue;
    }
    x.labels.erase(axis, 1);
  }
  return x;
}

/// The operand with an axis for each of `labels`, of extent 1 where it has none.
Value arrange(Builder& builder, const Operand& x, const Labels& labels) {
  Axes order;
  Shape shape;
  for (const char label : labels) {
    if (has(x.labels, label)) {
      order.push_back(x.labels.find(label));
    }
    shape.push_back(has(x.labels, label) ? x.value.shape[order.back()] : 1);
  }
  return reshape(transpose(builder, x.value, order), shape);
}

Shape extents_of(const Operand& x, const Labels& labels) {
  Shape shape;
  for (const char label : labels) {
    shape.push_back(x.value.shape[x.labels.find(label)]);
  }
  return shape;
}

Value as_matrices(Builder& builder, const Operand& x, const std::array<Labels, 3>& groups) {
  Shape shape;
  for (const Labels& group : groups) {
    shape.push_back(static_cast<std::int64_t>(size_of(extents_of(x, group))));
  }
  return reshape(arrange(builder, x, groups[0] + groups[1] + groups[2]), shape);
}

Value sum_out(Builder& builder, const Operand& x, const Labels& result) {
  const Labels kept = among(x.labels, result);
  const Value runs = arrange(builder, x, kept + among(x.labels, result, false));
  const Value sums = sum_over(builder, runs, axis_range(kept.size(), runs.rank()));
  return arrange(builder, {reshape(sums, extents_of(x, kept)), kept}, result);
}

Value contract(Builder& builder, const Operand& a, const Operand& b, const Labels& result) {
  const Labels shared = among(a.labels, b.labels);
  const Labels rows = among(a.labels, shared, false);
  const Labels columns = among(b.labels, shared, false);
  if (extents_of(a, shared) != extents_of(b, shared)) {
    refuse("its operands differ in the extent of an index");
  }
  if (!among(rows + columns, result, false).empty()) {
    refuse(
        "a sum over an index of only one operand is not supported: it may come before the product "
        "or after");
  }
  const Labels batch = among(shared, result);
  const Labels inner = among(shared, result, false);
  if (inner.empty()) {
    const Value first = arrange(builder, a, result);
    return multiply(builder, first, arrange(builder, b, result));
  }
  const Value left = as_matrices(builder, a, {batch, rows, inner});
  const Value product = matmul(builder, left, as_matrices(builder, b, {batch, inner, columns}));
  Shape shape = extents_of(a, batch + rows);
  std::ranges::copy(extents_of(b, columns), std::back_inserter(shape));
  return arrange(builder, {reshape(product, shape), batch + rows + columns}, result);
}

}  // namespace

Value lower_einsum(Call& call) {
  Builder& builder = call.builder();
  std::string equation = call.required<std::string>("equation");
  builder.charge(equation.size());
  std::erase(equation, ' ');
  std::optional<std::string> result;
  if (const std::size_t arrow = equation.find("->"); arrow != std::string::npos) {
    result = equation.substr(arrow + 2);
    equation.resize(arrow);
  }
  if (call.input_count() > 2) {
    refuse("{} operands are not supported: past two, the order of the products is open",
           call.input_count());
  }
  const std::size_t comma = equation.find(',');
  const Operand first = read_operand(call.floats(0), equation.substr(0, comma));
  if (comma == std::string::npos) {
    return sum_out(builder, simplify(builder, first), read_result(result, first.labels));
  }
  const Operand second = read_operand(call.floats(1), equation.substr(comma + 1));
  return contract(builder, simplify(builder, first), simplify(builder, second),
                  read_result(result, first.labels + second.labels));
}

}  // namespace onnxverify::import
