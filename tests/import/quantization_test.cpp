// Quantized weights stay whole, and what integer kernels change is covered or refused.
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

TEST_CASE("an interpolating Resize on quantized levels may be a level off") {
  ModelBuilder m;
  const auto rounding = [&, x = quantize_pair(m, m.input({1, 2}), 0.5)](const char* mode) {
    const auto y = m.node("Resize", {x, "", m.floats({2}, {1, 2})}, {{"mode", mode}});
    return last<core::Activation>(m.lower(quantize_pair(m, y, 0.5))).function;
  };
  CHECK(rounding("linear") == Function::LooseRound);
  CHECK(rounding("nearest") == Function::Round);
}

TEST_CASE("a quantized AveragePool may not count padding in a window that overhangs") {
  ModelBuilder m(19);
  const auto x = quantize_pair(m, m.input({1, 1, 3}), 0.5);
  const auto pool = [&](const std::string& input, int counts) {
    return m.refusal(m.node("AveragePool", {input},
                            {{"kernel_shape", Integers{3}},
                             {"strides", Integers{3}},
                             {"ceil_mode", 1},
                             {"count_include_pad", counts}}));
  };
  const auto longer =
      quantize_pair(m, m.node("Concat", {x, x, m.input({1, 1, 1})}, {{"axis", 2}}), 0.5);
  CHECK(pool(x, 1).empty());
  CHECK(pool(longer, 0).empty());
  CHECK(mentions(pool(longer, 1), "not quantized"));
  CHECK(mentions(pool(m.node("Pad", {x, m.list({0, 0, 1, 0, 0, 0})}), 0), "after a Pad"));
}

TEST_CASE("integer kernels are seen through the nodes that ONNX Runtime removes") {
  ModelBuilder m;
  const auto x = quantize_pair(m, m.input({2, 3}), 0.5);
  const auto yes = m.integers({}, {1}, kBool);
  const Body pass{{}, {{"Identity", {x}, {"same"}}}, {"same"}};
  for (const std::string& same :
       {m.node("Mul", {m.scalar(1), x}), m.node("Div", {x, m.scalar(1)}),
        m.node("Add", {x, m.scalar(0)}), m.node("Sub", {x, m.scalar(0)}),
        m.node("Expand", {x, m.list({1})}), m.node("Slice", {x, m.list({0}), m.list({9})}),
        m.node("If", {yes}, {subgraph("then_branch", pass), subgraph("else_branch", pass)})}) {
    CHECK(mentions(m.refusal(quantize_pair(m, same, 0.3F)), "merges"));
    CHECK(last<core::Activation>(m.lower(quantize_pair(m, m.node("Softmax", {same}), 0.1F)))
              .function == Function::LooseRound);
  }
  const auto flat = m.node("Reshape", {x, m.list({6})});
  CHECK(m.refusal(quantize_pair(m, flat, 0.3F)).empty());
  CHECK(mentions(m.refusal(quantize_pair(m, m.node("Reshape", {flat, m.list({2, 3})}), 0.3F)),
                 "merges"));
  CHECK(mentions(m.refusal(quantize_pair(m, m.node("Transpose", {x}), 0.3F)), "merges"));
}

TEST_CASE("a Pad does not hide that a Conv's input is quantized") {
  ModelBuilder m;
  const auto padded =
      m.node("Pad", {quantize_pair(m, m.input({1, 1, 2}), 0.5), m.list({0, 0, 1, 0, 0, 1})});
  CHECK(mentions(m.refusal(quantize_pair(m, m.node("Conv", {padded, m.random({1, 1, 2})}), 1)),
                 "float weights"));
}

TEST_CASE("a quantized bias of zeros may have any scale") {
  ModelBuilder m;
  const auto y = m.node("Gemm", {quantize_pair(m, m.input({1, 1}), 0.5),
                                 dequantize(m, m.integers({1, 1}, {3}, kInt8), 0.25),
                                 dequantize(m, m.integers({1}, {0}, kInt32), 7)});
  CHECK(m.run(y, {2}) == Floats{1.5});
}

TEST_CASE("no number of nodes in between hides an integer kernel") {
  ModelBuilder m;
  const auto x = quantize_pair(m, m.input({2, 3}), 0.5);
  for (const char* op : {"Identity", "Transpose"}) {
    std::string same = x;
    for (int step = 0; step < 100; ++step) {
      same = m.node(op, {same});
    }
    CHECK(mentions(m.refusal(quantize_pair(m, same, 0.3F)), "merges"));
    CHECK(last<core::Activation>(m.lower(quantize_pair(m, m.node("Softmax", {same}), 0.1F)))
              .function == Function::LooseRound);
  }
}

TEST_CASE("nodes that change nothing still count where ONNX Runtime keeps them") {
  ModelBuilder m;
  const auto x = quantize_pair(m, m.input({1, 2}), 0.5);
  const auto weights = dequantize(m, m.integers({2, 2}, {1, 2, 3, 4}, kInt8), 0.25);
  const auto zeros = m.floats({2}, {0, 0});
  CHECK(m.refusal(m.node("MatMul", {m.node("Identity", {x}), weights})).empty());
  CHECK(mentions(m.refusal(m.node("MatMul", {m.node("Add", {x, zeros}), weights})), "8 bits"));
  const Body body{{"i", "on", "x"}, {{"MatMul", {"x", weights}, {"y"}}}, {"on", "y"}};
  CHECK(mentions(m.refusal(m.node("Loop", {m.integers({}, {1}), "", x}, {subgraph("body", body)})),
                 "8 bits"));

  const auto product = m.node("MatMul", {x, m.random({2, 2})});
  CHECK(m.refusal(quantize_pair(m, product, 1)).empty());
  CHECK(mentions(m.refusal(quantize_pair(m, m.node("Add", {product, zeros}), 1)), "float weights"));
}

}  // namespace
}  // namespace onnxverify::testing
