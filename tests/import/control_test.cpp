// If and Loop.
#include <doctest/doctest.h>

#include <cmath>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

NodeText choice(const std::string& condition, Body yes, Body no, const std::string& output) {
  return {"If",
          {condition},
          {output},
          {subgraph("then_branch", std::move(yes)), subgraph("else_branch", std::move(no))}};
}

/// One node, whose result is named as in every other branch.
Body branch(const std::string& op, const Names& inputs) {
  return {{}, {{op, inputs, {"result"}}}, {"result"}};
}

TEST_CASE("If lowers only the branch that its constant condition takes") {
  ModelBuilder m;
  const auto x = m.input({-1, 2});
  const auto batch_is = [&](int size) {
    return m.node("Equal", {m.node("Gather", {m.node("Shape", {x}), m.list({0})}), m.list({size})});
  };
  m.add(choice(batch_is(1), branch("Squeeze", {x}), branch("Hardmax", {x}), "taken"));
  CHECK(m.lower("taken").outputs[0].shape == Shape{2});
  m.add(choice(batch_is(2), branch("Squeeze", {x}), branch("Hardmax", {x}), "other"));
  CHECK(
      mentions(m.refusal("other"), "node `other` (If): in its subgraph, node `result` (Hardmax)"));
  m.add(choice(m.node("Less", {m.node("ReduceSum", {x}), m.scalar(0)}), branch("Neg", {x}),
               branch("Abs", {x}), "open"));
  CHECK(mentions(m.refusal("open"), "depends on the input"));
}

TEST_CASE("a branch reads its own initializers and the tensors of every graph around it") {
  ModelBuilder m;
  const auto yes = m.integers({}, {1}, kBool);
  const Body inner{{},
                   {{"Mul", {"near", "three"}, {"a"}}, {"Add", {"a", "late"}, {"b"}}},
                   {"b"},
                   {{"three", 3}}};
  const Body outer{{}, {{"Neg", {"late"}, {"near"}}, choice(yes, inner, inner, "c")}, {"c"}};
  m.add(choice(yes, outer, outer, "first"));
  m.add(choice(yes, outer, outer, "second"));
  m.add({"Relu", {m.input({1})}, {"late"}});
  CHECK(m.run(m.node("Add", {"first", "second"}), {5}) == Floats{-20});
  m.add(choice(yes, branch("Neg", {"absent"}), outer, "broken"));
  CHECK(mentions(m.refusal("broken"), "no tensor `absent`"));
  m.add(choice(yes, {}, outer, "empty"));
  CHECK(mentions(m.refusal("empty"), "0 outputs"));
}

TEST_CASE("a branch inside a function reads the function's tensors") {
  ModelBuilder m;
  m.function("F", {{"Size", {"in"}, {"size"}},
                   {"Cast", {"size"}, {"some"}, {{"to", kBool}}},
                   choice("some", branch("Neg", {"in"}), branch("Abs", {"in"}), "out")});
  m.add({"Abs", {m.input({1})}, {"in"}});
  CHECK(m.run(m.node("local:F", {m.node("local:F", {m.node("Add", {"in", "in"})})}), {-3}) ==
        Floats{6});
}

TEST_CASE("a model's own tensor is never taken for one of a subgraph") {
  ModelBuilder m;
  const auto x = m.input({1});
  m.add({"Abs", {x}, {"subgraph#0/result"}});
  m.add(choice(m.integers({}, {1}, kBool), branch("Neg", {x}), branch("Neg", {x}), "y"));
  CHECK(mentions(m.refusal("y"), "defined twice"));
}

TEST_CASE("Loop is unrolled until its count or its condition ends it") {
  ModelBuilder m;
  const auto x = m.input({4});
  const auto yes = m.integers({}, {1}, kBool);
  const auto loop = [&](const std::string& trips, const std::string& condition,
                        const std::string& last) {
    const Body body{{"i", "on", "total"},
                    {{"Gather", {x, "i"}, {"term"}},
                     {"Add", {"total", "term"}, {"next"}},
                     {"Less", {"i", last}, {"again"}}},
                    {"again", "next", "total"}};
    return m.outputs_of("Loop", {trips, condition, m.scalar(10)}, 2, {subgraph("body", body)});
  };
  const auto count = [&](int number) { return m.integers({}, {number}); };
  const auto on = [&](const Names& outputs) { return run(m.model(outputs).lower(), counting(4)); };
  CHECK(on(loop(count(3), yes, count(9))) == Floats{16, 10, 11, 13});
  CHECK(on(loop(count(3), "", count(2))) == Floats{16, 10, 11, 13});
  CHECK(on(loop("", yes, count(1))) == Floats{13, 10, 11});
  CHECK(on({loop(count(0), yes, count(9))[0]}) == Floats{10});
  CHECK(mentions(m.refusal(loop(count(0), yes, count(9))[1]), "no iteration"));
  CHECK(mentions(m.refusal(loop(count(3), "", count(1))[0]), "runtimes disagree"));
  CHECK(mentions(m.refusal(loop(count(3), yes, m.node("ArgMax", {x}))[0]), "depends on the input"));
}

TEST_CASE("a Loop without an end is refused") {
  ModelBuilder m;
  const Body body{{"i", "on", "x"}, {}, {"on", "x"}};
  CHECK(mentions(m.refusal(m.node("Loop", {"", "", m.input({1})}, {subgraph("body", body)})),
                 "past the limit"));
}

TEST_CASE("a Loop's iteration number must be a scalar") {
  ModelBuilder m;
  const auto loop = [&, x = m.input({1})](const std::string& list) {
    const Body body{{"i", "on", "x"}, {}, {"on", "x"}, {}, {list}};
    return m.refusal(m.node("Loop", {m.integers({}, {1}), "", x}, {subgraph("body", body)}));
  };
  CHECK(loop("x").empty());
  CHECK(mentions(loop("i"), "`i` must be declared a scalar"));
}

TEST_CASE("work that a Loop repeats is counted though it leaves nothing behind") {
  ModelBuilder m;
  const auto x = m.input({1, 1 << 20});
  const auto repeat = [&](const NodeText& node) {
    const Body body{{"i", "on", "x"}, {node, {"Size", {"y"}, {"size"}}}, {"on", "size"}};
    return m.refusal(m.node("Loop", {"", "", x}, {subgraph("body", body)}));
  };
  CHECK(mentions(repeat({"Gather", {x, m.list({})}, {"y"}}), "index maps and weights are past"));
  CHECK(
      mentions(repeat({"ai.onnx.ml:Imputer",
                       {x},
                       {"y"},
                       {{"replaced_value_float", NAN}, {"imputed_value_floats", Floats(1 << 16)}}}),
               "read constants past the limit"));
}

}  // namespace
}  // namespace onnxverify::testing
