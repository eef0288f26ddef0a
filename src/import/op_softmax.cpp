// Softmax, LogSoftmax and Attention.
#include <algorithm>
#include <cmath>
#include <span>

#include "import/algebra.h"
#include "import/matrices.h"
#include "import/operators.h"
#include "import/softmax.h"

namespace onnxverify::import {
namespace {

/// Query, key or value as [batch, heads, sequence, head size].
Value split_heads(Call& call, std::size_t i, std::string_view attribute) {
  Value x = call.floats(i);
  if (x.rank() != call.input(0).rank() || x.rank() < 3 || x.rank() > 4 || x.size() == 0) {
    refuse("input {} of shape {} is not supported", i, to_text(x.shape));
  }
  if (x.rank() == 4) {
    call.only(attribute, x.shape[1]);
    return x;
  }
  const std::int64_t heads = call.required<std::int64_t>(attribute);
  if (heads < 1) {
    refuse("{}={} is not supported", attribute, heads);
  }
  const Value split = reshape(x, {x.shape[0], x.shape[1], heads, x.shape[2] / heads});
  return transpose(call.builder(), split, {0, 2, 1, 3});
}

/// Each key or value head serves that many query heads in a row.
Value share_heads(Builder& builder, const Value& x, std::int64_t heads) {
  if (heads % x.shape[1] != 0) {
    refuse("{} query heads cannot share {} key and value heads", heads, x.shape[1]);
  }
  Integers coordinates = sequence(heads);
  for (std::int64_t& head : coordinates) {
    head /= heads / x.shape[1];
  }
  return take(builder, x, 1, coordinates);
}

Value scaled_scores(Call& call, const Value& query, const Value& key) {
  Builder& builder = call.builder();
  const double standard = 1 / std::sqrt(static_cast<double>(query.shape[3]));
  const double factor = call.find<float>("scale") != nullptr ? call.number("scale", 0) : standard;
  if (!(factor > 0 && factor <= 1) || !is_ordinary(factor)) {
    refuse("scale={} is not supported: it must be above 0 and at most 1", factor);
  }
  // The specification scales the query and the key by the root each, which rounds every term of the
  // product twice; kernels scale the product, which is then the larger value.
  return scale(builder, matmul(builder, query, key, true, 2), make_rounded({factor}, {}, 6));
}

void apply_attention_mask(Call& call, Scores& scores) {
  Builder& builder = call.builder();
  const Value& given = call.input(3);
  const Shape shape = scores.value.shape;
  if (call.opset() >= 24 && (given.rank() == 0 || given.shape.back() != shape.back())) {
    refuse("a mask of shape {} that is shorter than the keys is not supported",
           to_text(given.shape));
  }
  const Value mask = broadcast(builder, given, shape);
  const bool boolean = given.type == Type::Bool;
  if (!boolean && !is_mask(given)) {
    scores.value = add(builder, scores.value, broadcast(builder, call.floats(3), shape));
    return;
  }
  call.constant(3, "a boolean mask");
  scores.mask.resize(mask.size());
  for (std::size_t j = 0; j < scores.mask.size(); ++j) {
    const double blocked_unless_true = mask.real(j) != 0 ? 0 : -kInfinity;
    scores.mask[j].offset = boolean ? blocked_unless_true : mask.real(j);
  }
}

/// How many keys a query may see on one side of its own position; -1 for all.
std::int64_t window_size(Call& call, std::string_view name) {
  const std::int64_t size = call.opset() >= 25 ? call.integer(name, -1) : -1;
  if (size < -1) {
    refuse("{}={} is not supported", name, size);
  }
  return size;
}

void block_distant_keys(Call& call, Scores& scores) {
  const std::int64_t left = window_size(call, "left_window_size");
  const std::int64_t stated_right = window_size(call, "right_window_size");
  const std::int64_t right = call.flag("is_causal", false) ? 0 : stated_right;
  if (left < 0 && right < 0) {
    return;
  }
  const std::int64_t queries = scores.value.shape[2];
  const std::int64_t keys = scores.value.shape[3];
  scores.mask.resize(scores.value.size());
  for (std::int64_t j = 0; j < std::ssize(scores.mask); ++j) {
    const std::int64_t ahead = j % keys - j / keys % queries;
    if ((right >= 0 && ahead > right) || (left >= 0 && -ahead > left)) {
      scores.mask[static_cast<std::size_t>(j)].offset = -kInfinity;
    }
  }
}

/// The specification gives zeros for a row with every key blocked. ONNX Runtime blocks by adding
/// the lowest float32, so there a blocked key gets weight unless another one stands far above that.
void check_each_row_has_a_key(const Scores& scores) {
  const auto keys = static_cast<std::size_t>(scores.value.shape[3]);
  for (std::size_t start = 0; start < scores.mask.size(); start += keys) {
    const auto [least, greatest] = std::ranges::minmax(std::span(scores.mask).subspan(start, keys),
                                                       {}, &graph::MaskEntry::offset);
    if (least.offset == -kInfinity && greatest.offset < -0x1p126) {
      refuse("its mask hides every key from a query, and runtimes disagree on the result");
    }
  }
}

}  // namespace

Value lower_softmax(Call& call) {
  const Scores scores = unmask(call, 0);
  const std::size_t rank = scores.value.rank();
  // Before opset 13 the tensor is read as a matrix whose rows start at the axis.
  const bool one_axis = call.opset() >= 13;
  const std::size_t axis = resolve_axis(call.integer("axis", one_axis ? -1 : 1), rank);
  graph::Softmax kind;
  kind.logarithm = call.is("LogSoftmax");
  return softmax(call.builder(), scores, axis_range(axis, one_axis ? axis + 1 : rank), kind);
}

Value lower_attention(Call& call) {
  Builder& builder = call.builder();
  call.irrelevant("qk_matmul_output_mode");  // Of an output that is refused if anything reads it.
  call.only("softmax_precision", 1);
  if (const float softcap = call.number("softcap", 0); softcap != 0) {
    refuse("softcap={} is not supported", softcap);
  }
  const Value query = split_heads(call, 0, "q_num_heads");
  const Value key = share_heads(builder, split_heads(call, 1, "kv_num_heads"), query.shape[1]);
  const Value value = share_heads(builder, split_heads(call, 2, "kv_num_heads"), query.shape[1]);
  Scores scores{scaled_scores(call, query, key), {}};
  builder.charge(4 * scores.value.size());
  if (call.has_input(3)) {
    apply_attention_mask(call, scores);
  }
  block_distant_keys(call, scores);
  check_each_row_has_a_key(scores);
  Value y = matmul(builder, softmax(builder, scores, {3}, {}), value);
  if (call.input(0).rank() == 3) {
    y = reshape(transpose(builder, y, {0, 2, 1, 3}),
                {y.shape[0], y.shape[2], y.shape[1] * y.shape[3]});
  }
  return y;
}

}  // namespace onnxverify::import
