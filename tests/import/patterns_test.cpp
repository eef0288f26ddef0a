// Functions that exporters spell out, and masks.
#include <doctest/doctest.h>

#include <cmath>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

using core::Function;

constexpr float kInfinity = INFINITY;

bool is_only(const graph::Graph& graph, Function function) {
  return graph.nodes.size() == 2 && last<core::Activation>(graph).function == function;
}

/// (x - mean) / sqrt(variance + epsilon), with the mean and the variance over their own axes.
std::string spelled_layer_norm(ModelBuilder& m, const std::string& x, int mean_axis,
                               int variance_axis, int keep = 1) {
  const auto mean = [&](const std::string& t, int axis) {
    return m.node("ReduceMean", {t}, {{"axes", Integers{axis}}, {"keepdims", keep}});
  };
  const auto deviation = m.node("Sub", {x, mean(x, mean_axis)});
  const auto variance = mean(m.node("Pow", {deviation, m.scalar(2)}), variance_axis);
  return m.node("Div", {deviation, m.node("Sqrt", {m.node("Add", {variance, m.scalar(1e-5F)})})});
}

TEST_CASE("x times a gate of x is one activation") {
  ModelBuilder m;
  const auto x = m.input({2});
  const auto times = [&](const std::string& a, const std::string& b) {
    return m.node("Mul", {a, b});
  };
  CHECK(is_only(m.lower(times(x, x)), Function::Square));
  CHECK(is_only(m.lower(times(m.node("Sigmoid", {x}), x)), Function::Swish));
  CHECK(last<core::Activation>(m.lower(times(x, m.node("Sigmoid", {times(x, m.scalar(1.702F))}))))
            .first == 1.702F);
  CHECK(is_only(m.lower(times(x, m.node("HardSigmoid", {x}))), Function::HardSwish));
  const auto relu6 = m.node("Clip", {m.node("Add", {x, m.scalar(3)}), m.scalar(0), m.scalar(6)});
  CHECK(is_only(m.lower(m.node("Div", {times(x, relu6), m.scalar(6)})), Function::HardSwish));

  const auto half = m.scalar(0.5);
  const auto plus_one = [&](const std::string& t) { return m.node("Add", {t, m.scalar(1)}); };
  const auto gate = plus_one(m.node("Erf", {m.node("Div", {x, m.scalar(std::sqrt(2.0F))})}));
  for (const auto& y :
       {times(times(x, gate), half), times(times(x, half), gate), times(x, times(half, gate))}) {
    CHECK(is_only(m.lower(y), Function::Gelu));
    CHECK(last<core::Activation>(m.lower(y)).approximate);
  }
  const auto cubic =
      m.node("Add", {x, times(m.scalar(0.044715F), m.node("Pow", {x, m.scalar(3)}))});
  const auto tanh = m.node("Tanh", {times(cubic, m.scalar(0.7978845608F))});
  CHECK(is_only(m.lower(times(times(half, x), plus_one(tanh))), Function::GeluTanh));

  SUBCASE("but a near miss is left as it is written") {
    const auto rough = plus_one(m.node("Erf", {m.node("Div", {x, m.scalar(1.4142F)})}));
    CHECK(mentions(m.primitives(times(times(x, rough), half)), "Product"));
    CHECK(mentions(m.primitives(times(times(x, gate), m.scalar(0.5000001F))), "Product"));
    const auto nearly_root = m.node("Div", {x, m.scalar(1.41421F)});
    CHECK(last<graph::Scale>(m.lower(nearly_root)).factors.roundings * 0x1p-24 >
          std::sqrt(2.0) / 1.41421F - 1);
    const auto reversed = m.node("Gather", {x, m.list({1, 0})});
    CHECK(mentions(m.primitives(times(reversed, m.node("Sigmoid", {x}))), "Product"));
  }
}

TEST_CASE("a part of a pattern that is used elsewhere stays right") {
  ModelBuilder m;
  const auto x = m.input({1});
  const auto gate = m.node("Sigmoid", {x});
  CHECK(near(run(m.model({m.node("Mul", {x, gate}), gate}).lower(), {2}), {1.761594F, 0.880797F}));
}

TEST_CASE("Min of Max is one Clip, whichever way the limits lie") {
  ModelBuilder m;
  const auto x = m.input({3});
  const auto y = m.node("Min", {m.node("Max", {x, m.scalar(0.5)}), m.scalar(0.75)});
  CHECK(is_only(m.lower(y), Function::Clip));
  CHECK(m.run(y, {0, 0.625, 1}) == Floats{0.5, 0.625, 0.75});
  CHECK(m.run(m.node("Max", {y, m.scalar(2)}), {0, 1, 3}) == Floats{2, 2, 2});
  CHECK(m.run(m.node("Min", {m.node("Relu", {x}), m.scalar(-1)}), {-2, 0, 3}) ==
        Floats{-1, -1, -1});
}

TEST_CASE("a spelled-out normalization is Normalize only if it is that function") {
  ModelBuilder m;
  const auto x = m.input({2, 2});
  const auto y = spelled_layer_norm(m, x, 1, -1);
  CHECK(m.primitives(y) == "Normalize");
  CHECK(last<graph::Normalize>(m.lower(y)).centers);
  CHECK(last<graph::Normalize>(m.lower(y)).epsilon == 1e-5F);
  CHECK(!last<graph::Normalize>(m.lower(spelled_layer_norm(m, x, 0, 1))).centers);
  CHECK(!mentions(m.primitives(spelled_layer_norm(m, x, 1, 1, 0)), "Normalize"));

  const auto mean_square = m.node("ReduceMean", {m.node("Mul", {x, x})}, {{"axes", Integers{1}}});
  const auto rms = m.node("Mul", {m.node("Reciprocal", {m.node("Sqrt", {mean_square})}), x});
  CHECK(m.primitives(rms) == "Normalize");
  CHECK(near(m.run(rms, {1, 7, -2, 2}), {0.2F, 1.4F, -1, 1}));
}

TEST_CASE("Keras's normalizations are Normalize, and near misses are not") {
  ModelBuilder m;
  const auto x = m.input({1, 2, 2});
  const auto of = [&](const char* op, const Names& inputs) { return m.node(op, inputs); };
  const auto mean = [&](const std::string& t) { return of("GlobalAveragePool", {t}); };
  const auto square = [&](const std::string& t) { return of("Mul", {t, t}); };
  const auto one_pass = [&](const std::string& t, const std::string& center, float floor = 0) {
    return of("Max", {of("Sub", {mean(square(t)), square(mean(center))}), m.scalar(floor)});
  };
  const auto gamma = m.floats({2}, {2, 3});
  const auto beta = m.floats({2}, {10, 20});
  const auto root = [&](const std::string& v) { return of("Sqrt", {of("Add", {v, m.scalar(3)})}); };
  const auto gain = [&](const std::string& v) {
    return of("Mul", {of("Reciprocal", {root(v)}), gamma});
  };
  const auto is_whole = [&](const std::string& y) {
    return m.primitives(y).starts_with("Normalize");
  };
  const auto d = of("Sub", {x, mean(x)});
  for (const auto& g : {gain(mean(square(d))), gain(one_pass(x, x)), gain(one_pass(d, d)),
                        of("Div", {gamma, root(one_pass(x, x))})}) {
    const auto scaled = of("Mul", {x, g});
    const auto offset = of("Mul", {mean(x), g});
    const auto negated = of("Mul", {of("Neg", {mean(x)}), g});
    for (const auto& y :
         {of("Add", {of("Mul", {d, g}), beta}), of("Add", {scaled, of("Sub", {beta, offset})}),
          of("Add", {of("Add", {negated, beta}), scaled}),
          of("Add", {of("Sub", {scaled, offset}), beta})}) {
      CHECK(m.primitives(y) == "Normalize Scale Shift");
      CHECK(m.run(y, {1, 3, 7, 5}) == Floats{9, 21.5, 11, 18.5});
    }
    for (const auto& y :
         {scaled, of("Add", {scaled, offset}), of("Sub", {scaled, negated}),
          of("Sub", {offset, scaled}), of("Sub", {scaled, of("Sub", {beta, offset})}),
          of("Add", {scaled, of("Sub", {offset, beta})}),
          of("Add", {scaled, of("Sub", {negated, beta})}),
          of("Sub", {scaled, of("Mul", {mean(d), g})}),
          of("Sub", {scaled, of("Mul", {mean(x), x})})}) {
      CHECK_FALSE(is_whole(y));
    }
  }
  CHECK_FALSE(is_whole(of("Mul", {d, gain(one_pass(x, d))})));
  CHECK_FALSE(is_whole(of("Mul", {d, gain(one_pass(x, x, 1))})));
  CHECK_FALSE(is_whole(of("Mul", {d, gain(mean(square(x)))})));
  CHECK_FALSE(last<graph::Normalize>(m.lower(of("Mul", {x, gain(mean(square(x)))}))).centers);
}

TEST_CASE("a variance outside any known normalization allows for one pass") {
  ModelBuilder m;
  const auto x = m.input({2});
  const auto deviation = m.node("Sub", {x, m.node("ReduceMean", {x})});
  const auto variance = m.node("ReduceMean", {m.node("Mul", {deviation, deviation})});
  CHECK(m.run(variance, {1, 5}) == Floats{4});
  CHECK(last<graph::Constant>(m.lower(variance)).radius[0] > 0);
}

TEST_CASE("Exp over its sum is a Softmax that knows whether the maximum is subtracted") {
  ModelBuilder m;
  const auto x = m.input({2, 3});
  const auto spelled = [&](const std::string& scores) {
    const auto exp = m.node("Exp", {scores});
    return m.lower(m.node("Div", {exp, m.node("ReduceSum", {exp, m.list({1})})}));
  };
  const auto less_max = [&](int axis) {
    return m.node("Sub", {x, m.node("ReduceMax", {x}, {{"axes", Integers{axis}}})});
  };
  CHECK(last<graph::Softmax>(spelled(x)).spelled_out);
  CHECK(!last<graph::Softmax>(spelled(less_max(1))).spelled_out);
  CHECK(last<graph::Softmax>(spelled(less_max(0))).spelled_out);
}

TEST_CASE("masks before a Softmax go into it") {
  ModelBuilder m;
  const auto x = m.input({2, 2, 2});
  const auto future = m.integers({2, 2}, {0, 1, 0, 0}, kBool);
  const auto softmax = [&](const std::string& scores) { return m.node("Softmax", {scores}); };
  const auto mask_of = [&](const std::string& y) { return last<graph::Softmax>(m.lower(y)).mask; };
  SUBCASE("an Add of -infinity, through a Reshape") {
    const auto masked = m.node("Add", {m.floats({2, 2}, {0, -kInfinity, 0, 0}), x});
    const auto y = softmax(m.node("Reshape", {masked, m.list({1, 2, 2, 2})}));
    CHECK(m.primitives(y) == "Softmax");
    CHECK(mask_of(y).size() == 4);
    CHECK(last<graph::Softmax>(m.lower(y)).queries == 2);
    CHECK(m.run(y, Floats(8)) == Floats{1, 0, 0.5, 0.5, 1, 0, 0.5, 0.5});
    CHECK(mentions(m.refusal(m.node("Relu", {masked})), "infinite"));
  }
  SUBCASE("a fill and then a penalty, whose sum is below every float32") {
    const float lowest = std::nextafter(-kInfinity, 0.0F);
    const auto filled = m.node("Where", {future, m.scalar(lowest), x});
    const auto mask = mask_of(softmax(m.node("Add", {filled, m.floats({2}, {0, lowest})})));
    CHECK((mask[1].replaces && mask[1].offset == 2.0 * lowest));
    CHECK((!mask[3].replaces && mask[3].offset == lowest));
  }
  SUBCASE("a hard mask, but not a soft one, from before a temperature") {
    const auto cooled = [&](float fill) {
      return softmax(m.node("Div", {m.node("Where", {future, m.scalar(fill), x}), m.scalar(3)}));
    };
    CHECK(m.primitives(cooled(-kInfinity)) == "Scale Softmax");
    CHECK(mask_of(cooled(-1e4)).empty());
  }
  SUBCASE("not two offsets that cancel, whose rounding would be lost") {
    const auto down = m.node("Add", {x, m.scalar(-1e9)});
    CHECK(m.primitives(softmax(m.node("Add", {down, m.scalar(1e9)}))) == "Shift Shift Softmax");
  }
  SUBCASE("along an axis that is not the last") {
    const auto y =
        m.node("Softmax", {m.node("Where", {future, m.scalar(-kInfinity), x})}, {{"axis", 1}});
    CHECK(m.run(y, Floats(8)) == Floats{0.5, 0, 0.5, 1, 0.5, 0, 0.5, 1});
  }
  SUBCASE("with the guard for empty rows") {
    const auto weights = softmax(m.node("Add", {x, m.floats({2, 1}, {-kInfinity, 0})}));
    const auto undefined = m.node("IsNaN", {weights});
    const auto y = m.node("Where", {undefined, m.scalar(0), weights});
    CHECK(m.primitives(y) == "Softmax");
    CHECK(m.run(y, Floats(8)) == Floats{0, 0, 0.5, 0.5, 0, 0, 0.5, 0.5});
    CHECK(mentions(m.refusal(m.node("Where", {undefined, m.scalar(1), weights})), "IsNaN"));
  }
}

TEST_CASE("Attention keeps to its sliding window, and needs a key for every query") {
  ModelBuilder m(25);
  const auto x = m.input({1, 1, 4, 1});
  const auto attend = [&](const std::string& mask, const Attributes& attributes) {
    return m.node("Attention", {m.node("Sub", {x, x}), x, x, mask}, attributes);
  };
  const auto window = [&](int left, int right, int causal) {
    return m.run(
        attend("",
               {{"left_window_size", left}, {"right_window_size", right}, {"is_causal", causal}}),
        {0, 6, 12, 18});
  };
  CHECK(window(-1, -1, 0) == Floats{9, 9, 9, 9});
  CHECK(window(1, 1, 0) == Floats{3, 6, 12, 15});
  CHECK(window(1, 1, 1) == Floats{0, 3, 9, 15});
  CHECK(window(0, -1, 0) == Floats{9, 12, 15, 18});

  const auto lowest_first = m.floats({4}, {-3.4e38F, 0, 0, 0});
  CHECK(m.refusal(attend(lowest_first, {})).empty());
  CHECK(mentions(m.refusal(attend(lowest_first, {{"is_causal", 1}})), "hides every key"));
  CHECK(mentions(m.refusal(attend(m.integers({4}, {0, 0, 0, 0}, kBool), {})), "hides every key"));
}

TEST_CASE("Attention multiplies its masked Softmax straight into the values") {
  ModelBuilder m(23);
  const auto x = m.input({1, 1, 3, 1});
  const auto zeros = m.node("Sub", {x, x});
  const auto y =
      m.node("Attention", {zeros, x, x, m.integers({3}, {1, 0, 1}, kBool)}, {{"is_causal", 1}});
  const graph::Graph graph = m.lower(y);
  CHECK(run(graph, {1, 2, 5}) == Floats{1, 1, 3});
  CHECK(std::holds_alternative<graph::Softmax>(
      graph.nodes[graph.nodes[graph.output].inputs[0]].operation));
}

}  // namespace
}  // namespace onnxverify::testing
