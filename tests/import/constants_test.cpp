// Folding keeps the network the same, and quantized weights stay whole.
#include <doctest/doctest.h>

#include <cmath>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

using core::Function;

std::string dequantize(ModelBuilder& m, const std::string& levels, float scale) {
  return m.node("DequantizeLinear", {levels, m.scalar(scale)});
}

std::string quantize_pair(ModelBuilder& m, const std::string& x, float scale, int zero = 0) {
  const auto scales = m.scalar(scale);
  const auto zeros = m.integers({}, {zero}, kInt8);
  return m.node("DequantizeLinear", {m.node("QuantizeLinear", {x, scales, zeros}), scales, zeros});
}

TEST_CASE("shape arithmetic folds away") {
  ModelBuilder m;
  const auto x = m.input({-1, 3, 4});
  const auto size = m.node("ReduceProd", {m.node("Shape", {x})});
  const auto half = m.node("Div", {size, m.node("Mod", {m.list({-1}), m.list({3})})});
  const auto y = m.node("Reshape", {x, m.node("Concat", {half, m.list({-1})}, {{"axis", 0}})});
  CHECK(m.lower(y).outputs[0].shape == Shape{6, 2});
  CHECK(m.primitives(y).empty());
  CHECK(mentions(m.refusal(m.node("Mul", {m.list({INT64_MAX}), size})), "overflows"));
}

TEST_CASE("a float constant folds exactly, or counts its roundings, or stays in the graph") {
  ModelBuilder m;
  const auto x = m.input({1});
  const auto factors = [&](const std::string& constant) {
    return last<graph::Scale>(m.lower(m.node("Mul", {x, constant}))).factors;
  };
  CHECK(factors(m.node("Sqrt", {m.node("Add", {m.scalar(7), m.scalar(2)})})).roundings == 0);
  const auto third = m.node("Div", {m.scalar(1), m.scalar(3)});
  CHECK(factors(third).values[0] == 1.0 / 3);
  CHECK(factors(third).roundings > 0);
  CHECK(factors(m.node("Add", {m.scalar(1e30F), m.scalar(1)})).roundings > 0);
  CHECK(last<graph::Constant>(m.lower(third)).radius[0] > 0);
  CHECK(m.primitives(m.node("Sub", {third, m.scalar(0.33F)})) == "Constant Shift");
  CHECK(m.primitives(m.node("Mul", {m.scalar(1e30F), m.scalar(1e30F)})) == "Constant Scale");
  CHECK(m.primitives(m.node("Mul", {m.scalar(1e-40F), m.scalar(0x1p20F)})) == "Constant Scale");
}

TEST_CASE("Floor, Equal and Cast fold only where rounding cannot change them") {
  ModelBuilder m;
  m.input({1});
  const auto third = m.node("Div", {m.scalar(1), m.scalar(3)});
  const auto about_one = m.node("Mul", {third, m.scalar(3)});
  CHECK(m.primitives(m.node("Floor", {third})) == "Constant");
  CHECK(m.primitives(m.node("Floor", {about_one})) == "Constant Activation");
  CHECK(m.primitives(m.node("Equal", {third, m.scalar(1)})) == "Constant");
  CHECK(mentions(m.primitives(m.node("Equal", {about_one, m.scalar(1)})), "Activation"));
  CHECK(mentions(m.refusal(m.node("Cast", {about_one}, {{"to", kInt64}})), "no one value"));
}

TEST_CASE("division by a constant says how its reciprocal rounds") {
  ModelBuilder m;
  const auto x = m.input({1});
  const auto over = [&](float divisor) { return m.node("Div", {x, m.scalar(divisor)}); };
  CHECK(last<graph::Scale>(m.lower(over(4))).factors.roundings == 0);
  CHECK(last<graph::Scale>(m.lower(over(3))).factors.roundings == 1);
  CHECK(std::isinf(last<graph::Scale>(m.lower(over(1e-40F))).factors.values[0]));
  CHECK(std::isinf(last<graph::Scale>(m.lower(over(3e38F))).factors.values[0]));
  CHECK(mentions(m.refusal(over(0)), "divides by zero"));
  CHECK(m.primitives(m.node("Add", {over(1), m.scalar(0)})).empty());
}

TEST_CASE("an infinite or NaN weight, factor or term is refused") {
  for (const char* op : {"MatMul", "Mul", "Div", "Add"}) {
    for (const float number : {INFINITY, NAN}) {
      ModelBuilder m;
      CHECK(mentions(m.refusal(m.node(op, {m.input({1, 1}), m.floats({1, 1}, {number})})),
                     "infinite or NaN"));
    }
  }
}

TEST_CASE("a quantized layer keeps whole weights, with their scales after it") {
  ModelBuilder m;
  const auto x = quantize_pair(m, m.input({1, 2}), 0.5, -126);
  const auto weights = m.node(
      "DequantizeLinear", {m.integers({2, 2}, {1, 2, -3, 127}, kInt8), m.floats({2}, {0.1F, 0.25})},
      {{"axis", 0}});
  const auto y = m.node("Gemm", {x, weights}, {{"transB", 1}});
  CHECK(m.primitives(y) == "Scale Activation Scale Dense Scale");
  CHECK(*last<graph::Linear>(m.lower(y)).weights == Floats{1, -3, 2, 127});
  CHECK(last<graph::Scale>(m.lower(y)).factors.roundings == 0);
  CHECK(near(m.run(y, {-9, 1.25}), {0.1F, 32.5}));

  // Scales along the sum cannot follow it.
  CHECK(near(m.run(m.node("MatMul", {x, weights}), {1, 1}), {-0.65F, 31.95F}));
}

TEST_CASE("levels that are only moved are not rounded again") {
  ModelBuilder m;
  const auto moved = m.node("Flatten", {quantize_pair(m, m.input({1, 2, 1}), 0.1F, 3)});
  CHECK(m.primitives(quantize_pair(m, moved, 0.1F, 3)) == "Scale Activation Scale");
  CHECK(m.run(quantize_pair(m, moved, 0.1F, 127), {-1, 1}) == Floats{-1, 0});
}

TEST_CASE("per-axis zero points saturate each channel at its own level") {
  ModelBuilder m;
  const auto y = m.node("QuantizeLinear", {m.input({1, 2}), m.floats({2}, {1, 2}),
                                           m.integers({2}, {0, 250}, kUint8)});
  CHECK(m.run(y, {-4, 20}) == Floats{0, 255});
  CHECK(m.run(y, {2.5, -20}) == Floats{2, 240});
}

TEST_CASE("what ONNX Runtime's integer kernels change is covered or refused") {
  ModelBuilder m;
  const auto x = quantize_pair(m, m.input({1, 2}), 0.5);
  const auto weights = dequantize(m, m.integers({2, 2}, {1, 2, 3, 4}, kInt8), 0.25);
  const auto bias = [&](float scale) {
    return dequantize(m, m.integers({2}, {1, 2}, kInt32), scale);
  };
  const auto rounding = [&](const std::string& y) {
    return last<core::Activation>(m.lower(quantize_pair(m, y, 1))).function;
  };
  CHECK(rounding(m.node("Gemm", {x, weights, bias(0.125)})) == Function::Round);
  CHECK(rounding(m.node("Gemm", {x, weights, m.random({2})})) == Function::LooseRound);
  CHECK(rounding(m.node("Add", {m.node("MatMul", {x, weights}), m.random({2})})) ==
        Function::LooseRound);
  CHECK(rounding(m.node("Add", {x, x})) == Function::LooseRound);
  CHECK(rounding(m.node("Softmax", {x})) == Function::LooseRound);

  const auto refusal = [&](const std::string& y, float scale) {
    return m.refusal(quantize_pair(m, y, scale));
  };
  CHECK(mentions(refusal(m.node("Gemm", {x, weights, bias(0.2F)}), 1), "bias has scale"));
  CHECK(mentions(refusal(m.node("Gemm", {x, weights, m.random({2})}), 0.01F), "float bias"));
  CHECK(mentions(refusal(m.node("Gemm", {x, m.random({2, 2})}), 1), "float weights"));
  CHECK(mentions(refusal(m.node("Softmax", {x}), 0.001F), "overflows"));
  CHECK(mentions(refusal(x, 0.3F), "merges"));
}

TEST_CASE("quantized weights on a float input are refused where ONNX Runtime would round it") {
  ModelBuilder m;
  const auto x = m.input({1, 2});
  const auto weights = dequantize(m, m.integers({2, 2}, {1, 2, 3, 4}, kInt8), 0.25);
  const auto is_refused = [&](const std::string& y) { return mentions(m.refusal(y), "8 bits"); };
  CHECK(is_refused(m.node("MatMul", {x, weights})));
  CHECK(is_refused(m.node("Gemm", {x, weights})));
  CHECK(is_refused(m.node("MatMul", {x, m.node("Transpose", {weights})})));
  CHECK(is_refused(m.node("MatMul", {m.node("Relu", {quantize_pair(m, x, 0.5)}), weights})));
  CHECK(m.run(m.node("Gemm", {x, weights}, {{"transB", 1}}), {4, 4}) == Floats{3, 7});
  const auto moved = m.node("Reshape", {quantize_pair(m, x, 0.5), m.list({2})});
  CHECK(m.run(m.node("MatMul", {moved, weights}), {4, 4}) == Floats{4, 6});
}

TEST_CASE("raw data is read in each width and sign") {
  ModelBuilder m(21);
  m.input({1});
  const auto read = [&](const Shape& shape, int type, const std::string& bytes) {
    return m.run(m.node("Cast", {m.raw(shape, type, bytes)}, {{"to", kFloat}}), {0});
  };
  CHECK(read({2}, kInt8, "\xff\x7f") == Floats{-1, 127});
  CHECK(read({2}, kUint8, "\xff\x7f") == Floats{255, 127});
  CHECK(read({3}, kInt4, "\x78\x0f") == Floats{-8, 7, -1});
  CHECK(read({1}, kInt64, "\xfe\xff\xff\xff\xff\xff\xff\xff") == Floats{-2});
  CHECK(read({1}, kDouble, "\x9a\x99\x99\x99\x99\x99\xb9\x3f") == Floats{0.1F});
}

}  // namespace
}  // namespace onnxverify::testing
