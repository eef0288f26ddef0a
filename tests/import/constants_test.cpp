// Folding keeps the network the same.
#include <doctest/doctest.h>

#include <cmath>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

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

TEST_CASE("integer constants have signs, running totals and empty reductions") {
  ModelBuilder m(18);
  m.input({1});
  const auto list = m.list({-3, 0, 2});
  CHECK(m.run(m.node("Abs", {list}), {0}) == Floats{3, 0, 2});
  CHECK(m.run(m.node("Sign", {list}), {0}) == Floats{-1, 0, 1});
  CHECK(m.run(m.node("CumSum", {list, m.list({0})}), {0}) == Floats{-3, -3, -1});
  CHECK(m.run(m.node("CumSum", {list, m.list({0})}, {{"exclusive", 1}, {"reverse", 1}}), {0}) ==
        Floats{2, 2, 0});
  CHECK(mentions(m.refusal(m.node("CumSum", {m.list({INT64_MAX, 1}), m.list({0})})), "overflows"));
  CHECK(m.run(m.node("ReduceProd", {m.list({})}), {0}) == Floats{1});
  CHECK(m.run(m.node("ReduceSum", {m.list({})}), {0}) == Floats{0});
}

TEST_CASE("normalized weights stay weights, with the roundings of their norm") {
  ModelBuilder m;
  const auto x = m.input({1, 100, 1});
  const auto normalized = [&](float weight) {
    const auto v = m.floats({1, 100, 1}, Floats(100, weight));
    const auto direction = m.node("Div", {v, m.node("ReduceL2", {v}, {{"axes", Integers{1, 2}}})});
    return m.node("Conv", {x, m.node("Mul", {direction, m.floats({1, 1, 1}, {3})})});
  };
  const auto y = normalized(0.3F);
  CHECK(m.primitives(y) == "Dense Scale");
  CHECK(near(m.run(y, Floats(100, 1)), {30}));
  CHECK(last<graph::Scale>(m.lower(y)).factors.roundings >= 100 / 2 + 4);
  // Squares that underflow or overflow have no relative error.
  CHECK(mentions(m.primitives(normalized(1e-20F)), "Sum"));
  CHECK(mentions(m.primitives(normalized(1e19F)), "Sum"));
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
