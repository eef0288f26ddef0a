// Each family of operators computes what the ONNX specification says.
#include <doctest/doctest.h>

#include <cmath>
#include <limits>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

TEST_CASE("Gemm keeps its product, alpha and bias apart") {
  ModelBuilder m;
  const auto y =
      m.node("Gemm", {m.input({2, 1}), m.floats({2, 2}, {1, 2, 3, 4}), m.floats({2}, {1, 2})},
             {{"transA", 1}, {"transB", 1}, {"alpha", 2.0F}, {"beta", 0.5F}});
  CHECK(m.run(y, {1, 10}) == Floats{42.5, 87});
  CHECK(m.primitives(y) == "Dense Scale Shift");
}

TEST_CASE("MatMul takes a constant on either side, vectors and batches") {
  ModelBuilder m;
  const auto x = m.input({2, 2});
  const auto w = m.floats({2, 2}, {1, 2, 0, 1});
  CHECK(m.run(m.node("MatMul", {x, w}), counting(4)) == Floats{1, 4, 3, 10});
  CHECK(m.run(m.node("MatMul", {w, x}), counting(4)) == Floats{7, 10, 3, 4});
  CHECK(m.run(m.node("MatMul", {x, x}), counting(4)) == Floats{7, 10, 15, 22});
  CHECK(m.run(m.node("MatMul", {m.floats({2}, {1, 10}), x}), counting(4)) == Floats{31, 42});
  CHECK(m.run(m.node("MatMul", {x, m.floats({2, 2, 1}, {1, 0, 0, 1})}), counting(4)) ==
        Floats{1, 3, 2, 4});
}

TEST_CASE("arithmetic broadcasts constants and variables") {
  ModelBuilder m;
  const auto x = m.input({2, 1});
  const auto z = m.input({2});
  CHECK(m.run(m.node("Sub", {x, z}), {1, 2, 4, 8}) == Floats{-3, -7, -2, -6});
  CHECK(m.run(m.node("Div", {x, z}), {1, 2, 4, 8}) == Floats{0.25, 0.125, 0.5, 0.25});
  CHECK(m.run(m.node("Div", {m.scalar(2), z}), {1, 2, 4, 8}) == Floats{0.5, 0.25});
  CHECK(m.run(m.node("Sub", {m.floats({2}, {5, 7}), x}), {1, 2, 4, 8}) == Floats{4, 6, 3, 5});
  CHECK(m.run(m.node("Pow", {z, m.floats({2}, {3, 2})}), {1, 2, 4, 8}) == Floats{64, 64});
  CHECK(m.run(m.node("Min", {x, z, m.scalar(1.5)}), {1, 2, 4, 0}) == Floats{1, 0, 1.5, 0});
  CHECK(m.run(m.node("Mean", {z, z, m.scalar(1)}), {1, 2, 4, 7}) == Floats{3, 5});
}

TEST_CASE("activations use ONNX's defaults") {
  ModelBuilder m(24);
  const auto x = m.input({2});
  const auto at = [&](const char* op) { return m.run(m.node(op, {x}), {-1, 0.5}); };
  CHECK(near(at("LeakyRelu"), {-0.01F, 0.5}));
  CHECK(near(at("Elu"), {-0.632121F, 0.5}));
  CHECK(near(at("Selu"), {-1.111331F, 0.525350F}));
  CHECK(near(at("HardSigmoid"), {0.3F, 0.6F}));
  CHECK(near(at("HardSwish"), {-1.0F / 3, 0.291667F}));
  CHECK(near(at("Gelu"), {-0.158655F, 0.345731F}));
  CHECK(near(at("Swish"), {-0.268941F, 0.311230F}));
  CHECK(near(at("Mish"), {-0.303401F, 0.375245F}));
  CHECK(near(at("Softsign"), {-0.5, 1.0F / 3}));
  CHECK(near(at("Celu"), {-0.632121F, 0.5}));
  CHECK(near(m.run(m.node("Celu", {x}, {{"alpha", 3.0F}}), {-1, 0.5}), {-0.850406F, 0.5}));
  CHECK(at("Ceil") == Floats{-1, 1});
  CHECK(at("Round") == Floats{-1, 0});
  CHECK(m.run(m.node("PRelu", {x, m.floats({2}, {2, 3})}), {-1, 0.5}) == Floats{-2, 0.5});
}

TEST_CASE("Clip takes attributes before opset 11 and optional inputs after") {
  ModelBuilder old(9);
  CHECK(old.run(old.node("Clip", {old.input({2})}, {{"max", 1.0F}}), {-5, 5}) == Floats{-5, 1});
  ModelBuilder m(11);
  const auto x = m.input({2});
  CHECK(m.run(m.node("Clip", {x, "", m.scalar(1)}), {-5, 5}) == Floats{-5, 1});
  CHECK(m.run(m.node("Clip", {x, m.scalar(2), m.scalar(1)}), {-5, 5}) == Floats{1, 1});
  CHECK(mentions(m.refusal(m.node("Clip", {x}, {{"max", 1.0F}})), "attribute `max`"));
}

TEST_CASE("Clip brings an infinite constant to the last float32, also by default") {
  ModelBuilder m;
  m.input({1});
  constexpr float kLargest = std::numeric_limits<float>::max();
  const auto mask = m.floats({3}, {-INFINITY, 0, INFINITY});
  CHECK(m.run(m.node("Clip", {mask, m.scalar(-kLargest)}), {0}) == Floats{-kLargest, 0, kLargest});
}

TEST_CASE("Where makes no variable of an integer that a Cast could wrap") {
  ModelBuilder m;
  const auto chosen = [&, positive =
                              m.node("Greater", {m.input({1}), m.scalar(0)})](const Integers& one) {
    return m.node("Cast", {m.node("Where", {positive, m.list(one), m.list({0})})},
                  {{"to", kInt32}});
  };
  CHECK(m.run(chosen({7}), {1}) == Floats{7});
  CHECK(mentions(m.refusal(chosen({std::int64_t{1} << 32})), "too large"));
}

TEST_CASE("Pad wraps around at most once") {
  ModelBuilder m(19);
  const auto wrap = [&, x = m.input({2})](int before) {
    return m.node("Pad", {x, m.list({before, 0})}, {{"mode", "wrap"}});
  };
  CHECK(m.run(wrap(2), {1, 2}) == Floats{1, 2, 1, 2});
  CHECK(mentions(m.refusal(wrap(3)), "cannot pad 2 elements by 3"));
}

TEST_CASE("comparisons keep their strictness") {
  ModelBuilder m;
  const auto x = m.input({3});
  const auto two = m.scalar(2);
  const auto against_two = [&](const char* op) { return m.run(m.node(op, {x, two}), {1, 2, 3}); };
  CHECK(against_two("Less") == Floats{1, 0, 0});
  CHECK(against_two("LessOrEqual") == Floats{1, 1, 0});
  CHECK(against_two("Equal") == Floats{0, 1, 0});
  CHECK(against_two("GreaterOrEqual") == Floats{0, 1, 1});
  CHECK(against_two("Greater") == Floats{0, 0, 1});
}

TEST_CASE("Where chooses by a variable or a constant condition") {
  ModelBuilder m;
  const auto x = m.input({3});
  const auto small = m.node("Less", {x, m.scalar(2)});
  const auto fixed = m.integers({3}, {1, 0, 1}, kBool);
  const auto where = [&](const std::string& condition) {
    return m.run(m.node("Where", {condition, x, m.scalar(9)}), {1, 2, 3});
  };
  CHECK(where(small) == Floats{1, 9, 9});
  CHECK(where(fixed) == Floats{1, 9, 3});
  CHECK(where(m.node("Not", {small})) == Floats{9, 2, 3});
  CHECK(where(m.node("And", {small, fixed})) == Floats{1, 9, 9});
  CHECK(where(m.node("Or", {small, fixed})) == Floats{1, 9, 3});
  CHECK(where(m.node("Xor", {small, fixed})) == Floats{9, 9, 3});
}

TEST_CASE("movement operators pick the right elements") {
  ModelBuilder m(19);
  const auto x = m.input({2, 3});
  const auto on = [&](const std::string& y) { return m.run(y, counting(6)); };
  CHECK(on(m.node("Transpose", {x})) == Floats{1, 4, 2, 5, 3, 6});
  CHECK(mentions(m.refusal(m.node("Transpose", {x}, {{"perm", Integers{-1, 0}}})), "perm="));
  CHECK(on(m.node("ReverseSequence", {x, m.list({2, 1, 2})})) == Floats{4, 2, 6, 1, 5, 3});
  CHECK(on(m.node("ReverseSequence", {x, m.list({3, 2})}, {{"batch_axis", 0}, {"time_axis", 1}})) ==
        Floats{3, 2, 1, 5, 4, 6});
  CHECK(on(m.node("Slice", {x, m.list({-1}), m.list({INT64_MIN}), m.list({1}), m.list({-2})})) ==
        Floats{3, 1, 6, 4});
  CHECK(on(m.node("Gather", {x, m.list({-1, 0})}, {{"axis", 1}})) == Floats{3, 1, 6, 4});
  CHECK(on(m.node("Concat", {m.floats({2, 1}, {8, 9}), x}, {{"axis", -1}})) ==
        Floats{8, 1, 2, 3, 9, 4, 5, 6});
  CHECK(on(m.outputs_of("Split", {x}, 2, {{"axis", 1}, {"num_outputs", 2}})[1]) == Floats{3, 6});
  CHECK(on(m.node("Tile", {x, m.list({1, 2})})) == Floats{1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6});
  CHECK(on(m.node("Trilu", {x, m.integers({}, {1})})) == Floats{0, 2, 3, 0, 0, 6});
  CHECK(m.lower(m.node("Reshape", {x, m.list({0, -1, 1})})).outputs[0].shape == Shape{2, 3, 1});
  CHECK(m.lower(m.node("Unsqueeze", {x, m.list({-1, 0})})).outputs[0].shape == Shape{1, 2, 3, 1});
  CHECK(m.lower(m.node("Expand", {x, m.list({2, 1, 1})})).outputs[0].shape == Shape{2, 2, 3});
}

TEST_CASE("Pad has four modes and crops by negative pads") {
  ModelBuilder m(19);
  const auto x = m.input({3});
  const auto pad = [&](const char* mode, const Integers& pads) {
    return m.run(m.node("Pad", {x, m.list(pads), m.scalar(9)}, {{"mode", mode}}), counting(3));
  };
  CHECK(pad("constant", {2, -1}) == Floats{9, 9, 1, 2});
  CHECK(pad("edge", {2, 1}) == Floats{1, 1, 1, 2, 3, 3});
  CHECK(pad("reflect", {2, 1}) == Floats{3, 2, 1, 2, 3, 2});
  CHECK(pad("wrap", {2, 1}) == Floats{2, 3, 1, 2, 3, 1});
}

TEST_CASE("reductions take their axes as the opset says") {
  ModelBuilder m(13);
  const auto x = m.input({2, 3});
  CHECK(m.run(m.node("ReduceSum", {x, m.list({0})}), counting(6)) == Floats{5, 7, 9});
  CHECK(m.run(m.node("ReduceSum", {x}, {{"noop_with_empty_axes", 1}}), counting(6)) == counting(6));
  CHECK(m.run(m.node("ReduceMean", {x}, {{"axes", Integers{-1}}}), counting(6)) == Floats{2, 5});
  CHECK(m.run(m.node("ReduceMin", {x}), counting(6)) == Floats{1});
  CHECK(m.run(m.node("ArgMax", {x}, {{"axis", 1}, {"select_last_index", 1}}), {7, 7, 1, 0, 1, 2}) ==
        Floats{1, 2});
  const auto padded = m.node("Pad", {x, m.list({0, 0, 0, 1})});
  CHECK(m.run(m.node("ReduceMax", {padded}), Floats(6, -1)) == Floats{0});
}

TEST_CASE("norms, logarithms of sums and short products are reductions too") {
  ModelBuilder m;
  const auto x = m.input({2, 2});
  const auto rows = [&](const char* op, const Floats& input) {
    return m.run(m.node(op, {x}, {{"axes", Integers{1}}}), input);
  };
  CHECK(rows("ReduceL1", {3, -4, 0, 0}) == Floats{7, 0});
  CHECK(rows("ReduceL2", {3, -4, 0, 0}) == Floats{5, 0});
  CHECK(rows("ReduceProd", {3, -4, 2, 5}) == Floats{-12, 10});
  CHECK(near(rows("ReduceLogSum", {3, -2, 1, 1}), {0, std::log(2.0F)}));
  CHECK(near(rows("ReduceLogSumExp", {-1e30F, 2, 1, 1}), {2, 1 + std::log(2.0F)}));
}

TEST_CASE("CumSum runs either way, with or without its own element") {
  ModelBuilder m;
  const auto x = m.input({2, 3});
  const auto totals = [&](int axis, const Attributes& attributes) {
    return m.run(m.node("CumSum", {x, m.integers({}, {axis})}, attributes), counting(6));
  };
  CHECK(totals(0, {}) == Floats{1, 2, 3, 5, 7, 9});
  CHECK(totals(-1, {{"exclusive", 1}}) == Floats{0, 1, 3, 0, 4, 9});
  CHECK(totals(1, {{"reverse", 1}}) == Floats{6, 5, 3, 15, 11, 6});
}

TEST_CASE("TopK gives the first best element and its index") {
  ModelBuilder m;
  const auto top = [&, x = m.input({4})](int k, int largest) {
    return m.outputs_of("TopK", {x, m.list({k})}, 2, {{"largest", largest}});
  };
  CHECK(run(m.model(top(1, 1)).lower(), {5, 7, 7, 3}) == Floats{7, 1});
  CHECK(run(m.model(top(1, 0)).lower(), {5, 7, 7, 3}) == Floats{3, 3});
  CHECK(mentions(m.refusal(top(2, 1)[0]), "k=2"));
}

TEST_CASE("Einsum moves, sums and multiplies as its equation says") {
  ModelBuilder m;
  const auto x = m.input({2, 2});
  const auto einsum = [&](const char* equation, const Names& operands) {
    return m.node("Einsum", operands, {{"equation", equation}});
  };
  const auto on = [&](const char* equation, const Names& operands) {
    return m.run(einsum(equation, operands), counting(4));
  };
  const auto w = m.floats({2, 2}, {1, 10, 0, 1});
  CHECK(on("aB", {x}) == Floats{1, 3, 2, 4});
  CHECK(on("ii->i", {x}) == Floats{1, 4});
  CHECK(on("ii", {x}) == Floats{5});
  CHECK(on("i...->...", {x}) == Floats{4, 6});
  CHECK(on("ij, jk -> ik", {x, w}) == Floats{1, 12, 3, 34});
  CHECK(on("kj,ji", {w, x}) == Floats{31, 3, 42, 4});
  CHECK(on("...i,...i", {x, x}) == Floats{5, 25});
  CHECK(on("ij,ji->ij", {x, x}) == Floats{1, 6, 6, 16});
  CHECK(on("bi,bj->bji", {x, m.floats({1, 2}, {1, 10})}) == Floats{1, 2, 10, 20, 3, 4, 30, 40});
  CHECK(m.primitives(einsum("bi,oi->bo", {x, w})) == "Dense");

  CHECK(mentions(m.refusal(einsum("ij,jk,kl", {x, w, w})), "3 operands"));
  CHECK(mentions(m.refusal(einsum("ij,jk->k", {x, w})), "only one operand"));
  CHECK(mentions(m.refusal(einsum("ij,j", {x, m.random({3})})), "differ"));
  for (const char* wrong :
       {"i", "ijk", "i1", "ij->k", "ij->ii", "......", "ij,j", "ij->i->j", ""}) {
    CHECK_FALSE(m.refusal(einsum(wrong, {x})).empty());
  }
}

TEST_CASE("LpNormalization leaves a row of zeros as it is") {
  ModelBuilder m;
  const auto x = m.input({2, 2});
  CHECK(near(m.run(m.node("LpNormalization", {x}), {3, -4, 0, 0}), {0.6F, -0.8F, 0, 0}));
  CHECK(m.run(m.node("LpNormalization", {x}, {{"p", 1}, {"axis", 0}}), {3, 0, -1, 0}) ==
        Floats{0.75, 0, -0.25, 0});
}

TEST_CASE("LRN sums the channels about each one, with the odd one after") {
  ModelBuilder m;
  const auto y =
      m.node("LRN", {m.input({1, 3, 1})}, {{"size", 2}, {"alpha", 2.0F}, {"beta", 1.0F}});
  CHECK(near(m.run(y, {1, 2, 3}), {1.0F / 6, 2.0F / 14, 0.3F}));
  CHECK(last<graph::Constant>(m.lower(y)).radius.size() == 3);
}

TEST_CASE("each row's variance has an error of its own, which cannot cancel another's") {
  ModelBuilder m;
  const auto outputs = m.outputs_of("LayerNormalization", {m.input({3, 2}), m.random({2})}, 3);
  CHECK(last<graph::Constant>(m.lower(outputs[2])).radius.size() == 3);
}

TEST_CASE("Softmax before opset 13 runs over all axes from its own") {
  for (const int opset : {11, 13}) {
    ModelBuilder m(opset);
    const auto y = m.node("Softmax", {m.input({1, 2, 2})}, {{"axis", 1}});
    CHECK(m.run(y, Floats(4, 3)) == Floats(4, opset == 11 ? 0.25 : 0.5));
  }
}

TEST_CASE("GroupNormalization scales groups in opset 18 and channels in opset 21") {
  for (const int opset : {18, 21}) {
    ModelBuilder m(opset);
    const Shape shape{opset == 18 ? 2 : 4};
    const auto y = m.node("GroupNormalization",
                          {m.input({1, 4, 1}), m.floats(shape, counting(shape[0])),
                           m.floats(shape, Floats(shape[0]))},
                          {{"num_groups", 2}, {"epsilon", 0.0F}});
    CHECK(m.run(y, {0, 2, 5, 9}) == (opset == 18 ? Floats{-1, 1, -2, 2} : Floats{-1, 2, -3, 4}));
  }
}

TEST_CASE("LayerNormalization gives its mean and inverse deviation") {
  ModelBuilder m;
  const auto outputs = m.outputs_of("LayerNormalization", {m.input({1, 2}), m.floats({2}, {1, 3})},
                                    3, {{"epsilon", 0.0F}});
  CHECK(run(m.model(outputs).lower(), {1, 5}) == Floats{-1, 3, 3, 0.5});
}

TEST_CASE("recurrent layers follow their equations and share their weights") {
  const auto sigmoid = [](float x) { return 1 / (1 + std::exp(-x)); };
  const Floats steps{0.5, -1, 2};
  ModelBuilder m;
  const auto x = m.input({3, 1, 1});
  SUBCASE("RNN in both directions") {
    const auto y = m.node("RNN", {x, m.floats({2, 1, 1}, {1, 1}), m.floats({2, 1, 1}, {2, 0})},
                          {{"direction", "bidirectional"}});
    const float first = std::tanh(0.5F);
    const float second = std::tanh(2 * first - 1);
    CHECK(near(m.run(y, steps), {first, first, second, std::tanh(-1.0F), std::tanh(2 * second + 2),
                                 std::tanh(2.0F)}));
  }
  SUBCASE("GRU with the reset after the product") {
    const auto y = m.outputs_of("GRU",
                                {x, m.floats({1, 3, 1}, {1, 2, 3}), m.floats({1, 3, 1}, {4, 5, 6}),
                                 m.floats({1, 6}, {0, 0, 0, 0, 0, 1})},
                                2, {{"linear_before_reset", 1}})[1];
    float h = 0;
    for (const float t : steps) {
      const float update = sigmoid(t + 4 * h);
      h = (1 - update) * std::tanh(3 * t + sigmoid(2 * t + 5 * h) * (6 * h + 1)) + update * h;
    }
    CHECK(near(m.run(y, steps), {h}));
  }
  SUBCASE("LSTM") {
    const auto y = m.outputs_of(
        "LSTM", {x, m.floats({1, 4, 1}, {1, 2, 3, 4}), m.floats({1, 4, 1}, {1, 1, 1, 1})}, 2)[1];
    float h = 0;
    float c = 0;
    for (const float t : steps) {
      c = sigmoid(3 * t + h) * c + sigmoid(t + h) * std::tanh(4 * t + h);
      h = sigmoid(2 * t + h) * std::tanh(c);
    }
    const graph::Graph graph = m.lower(y);
    CHECK(near(run(graph, steps), {h}));
    CHECK(last<graph::Linear>(graph).weights.use_count() == 3 + 1);
  }
}

TEST_CASE("an LRN window is no wider than the channels") {
  ModelBuilder m;
  const auto y =
      m.node("LRN", {m.input({1, 2, 1})}, {{"size", 1 << 26}, {"alpha", 0x1p26F}, {"beta", 1.0F}});
  CHECK(near(m.run(y, {1, 2}), {1.0F / 6, 2.0F / 6}));
}

TEST_CASE("ReduceProd takes any number of factors, and holds the largest product of any order") {
  for (std::int64_t width = 1; width <= 7; ++width) {
    ModelBuilder m;
    const auto y = m.node("ReduceProd", {m.input({width, 2})}, {{"axes", Integers{0}}});
    const Floats x = counting(static_cast<std::size_t>(2 * width));
    Floats products{1, 1};
    for (std::size_t j = 0; j < x.size(); ++j) {
      products[j % 2] *= x[j];
    }
    CHECK(m.run(y, x) == products);
  }
  ModelBuilder m;
  graph::Graph graph = m.lower(m.node("ReduceProd", {m.input({3})}));
  CHECK(last<graph::Constant>(graph).radius[0] > 0);
  graph.output = graph.nodes[graph.nodes[graph.output].inputs[1]].inputs[0];
  CHECK(run(graph, {-4, 0.125, 8}) == Floats{32});
}

TEST_CASE("a positive constant may have a variable exponent") {
  ModelBuilder m;
  const auto x = m.input({2});
  CHECK(near(m.run(m.node("Pow", {m.floats({2}, {2, 0.5}), x}), {3, -2}), {8, 4}));
  CHECK(mentions(m.refusal(m.node("Pow", {m.scalar(-2), x})), "base -2"));
  CHECK(mentions(m.refusal(m.node("Pow", {x, x})), "must be a constant"));
}

}  // namespace
}  // namespace onnxverify::testing
