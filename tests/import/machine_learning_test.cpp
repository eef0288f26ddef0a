// scikit-learn's models, as the operators of ai.onnx.ml.
#include <doctest/doctest.h>

#include <cmath>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

TEST_CASE("a scikit-learn pipeline gives its label and its probabilities") {
  ModelBuilder m;
  const auto x = m.node("ai.onnx.ml:Scaler", {m.input({-1, 2})},
                        {{"offset", Floats{1, 2}}, {"scale", Floats{2, 4}}});
  const auto best = m.node("ArgMax", {x}, {{"axis", 1}});
  const auto label =
      m.node("ai.onnx.ml:ArrayFeatureExtractor", {m.integers({2}, {10, 20}, kInt32), best});
  const auto scores = m.node("ai.onnx.ml:ZipMap", {x}, {{"classlabels_int64s", Integers{10, 20}}});
  const graph::Graph graph = m.model({m.node("Cast", {label}, {{"to", kInt64}}), scores}).lower();
  CHECK(run(graph, {2, 3}) == Floats{20, 2, 4});
  CHECK(graph.outputs[0].type == graph::ElementType::Integer);
  CHECK(mentions(m.refusal(m.node("ai.onnx.ml:ZipMap", {x}, {{"classlabels_int64s", Integers{1}}})),
                 "1 labels"));
}

TEST_CASE("labels go from float to an integer type that holds each of them") {
  ModelBuilder m;
  const auto cast = [&, best = m.node("ArgMax", {m.input({2})})](const Floats& labels) {
    return m.node("Cast", {m.node("Gather", {m.floats({2}, labels), best})}, {{"to", kInt8}});
  };
  CHECK(m.run(cast({-4, 7}), {0, 1}) == Floats{7});
  CHECK(mentions(m.refusal(cast({0.5, 7})), "casting a variable"));
  CHECK(mentions(m.refusal(cast({300, 7})), "casting a variable"));
}

TEST_CASE("LinearClassifier labels by its raw scores, and transforms them") {
  ModelBuilder m;
  const auto classify = [&, x = m.input({1, 2})](const char* transform, const Floats& intercepts) {
    return m.outputs_of("ai.onnx.ml:LinearClassifier", {x}, 2,
                        {{"coefficients", Floats{1, 2, 3, 4}},
                         {"intercepts", intercepts},
                         {"classlabels_ints", Integers{7, 5}},
                         {"post_transform", transform}});
  };
  const auto on = [&](const char* transform, const Floats& input) {
    return run(m.model(classify(transform, {1, -1})).lower(), input);
  };
  CHECK(on("NONE", {1, 1}) == Floats{5, 4, 6});
  CHECK(on("SOFTMAX", {1, 0}) == Floats{7, 0.5, 0.5});
  CHECK(near(on("LOGISTIC", {0, 0}), {7, 0.731059F, 0.268941F}));
  CHECK(mentions(m.refusal(classify("PROBIT", {1, -1})[1]), "post_transform=PROBIT"));
  CHECK(mentions(m.refusal(classify("NONE", {1})[1]), "an intercept for each"));
}

TEST_CASE("LinearRegressor has a row of coefficients for each target") {
  ModelBuilder m;
  const auto regress = [&, x = m.input({2})](const Attribute& other) {
    return m.node("ai.onnx.ml:LinearRegressor", {x}, {{"coefficients", Floats{1, 2, 3, 4}}, other});
  };
  CHECK(m.run(regress({"targets", 2}), {1, 10}) == Floats{21, 43});
  CHECK(mentions(m.refusal(regress({"intercepts", Floats{1}})),
                 "`coefficients` has 4 numbers, not 2"));
}

TEST_CASE("Normalizer divides each example, unless by zero") {
  ModelBuilder m;
  const auto by = [&, x = m.input({2, 2})](const char* norm) {
    return m.run(m.node("ai.onnx.ml:Normalizer", {x}, {{"norm", norm}}), {-3, -4, 0, 0});
  };
  CHECK(near(by("MAX"), {1, 4.0F / 3, 0, 0}));
  CHECK(near(by("L1"), {-3.0F / 7, -4.0F / 7, 0, 0}));
  CHECK(near(by("L2"), {-0.6F, -0.8F, 0, 0}));
}

TEST_CASE("Binarizer is strict, and an Imputer of NaN changes no number") {
  ModelBuilder m;
  const auto x = m.input({1, 2});
  CHECK(m.run(m.node("ai.onnx.ml:Binarizer", {x}, {{"threshold", 1.0F}}), {1, 2}) == Floats{0, 1});
  const auto impute = [&](float replaced) {
    return m.node("ai.onnx.ml:Imputer", {x},
                  {{"replaced_value_float", replaced}, {"imputed_value_floats", Floats{9}}});
  };
  CHECK(m.run(impute(NAN), {0, 2}) == Floats{0, 2});
  CHECK(mentions(m.refusal(impute(0)), "replaces NaN"));
}

TEST_CASE("a label that is a string is its position among the classes, and is only moved") {
  ModelBuilder m;
  const auto x = m.input({1, 3});
  const auto classes = m.strings({"dog", "cat", "dog"});
  const auto label =
      m.node("ai.onnx.ml:ArrayFeatureExtractor", {classes, m.node("ArgMax", {x}, {{"axis", 1}})});
  const auto y = m.node("Reshape", {label, m.list({-1})});
  CHECK(m.run(y, {0, 1, 0}) == Floats{1});
  CHECK(m.run(y, {0, 0, 1}) == Floats{0});
  for (const std::string& misuse :
       {m.node("Equal", {y, m.strings({"cat"})}), m.node("Cast", {y}, {{"to", kFloat}}),
        m.node("Concat", {y, classes}, {{"axis", 0}}), m.node("Gather", {x, m.strings({"0"})})}) {
    CHECK(mentions(m.refusal(misuse), "only as class labels"));
  }
  const auto named = m.node("ai.onnx.ml:LinearClassifier", {x},
                            {{"coefficients", Floats{1, 0, 0, 0, 1, 0}},
                             {"intercepts", Floats{0, 0}},
                             {"classlabels_strings", Names{"no", "yes"}}});
  CHECK(m.run(named, {0, 1, 0}) == Floats{1});
}

TEST_CASE("a spelled-out logistic function makes no large number, and keeps small results") {
  ModelBuilder m;
  const auto power = m.node("Exp", {m.input({3})});
  const auto inverse = [&](float one) {
    return m.node("Reciprocal", {m.node("Add", {power, m.scalar(one)})});
  };
  CHECK(m.primitives(inverse(1)) == "Activation Scale Activation");
  CHECK(last<core::Activation>(m.lower(inverse(1))).function == core::Function::Exp);
  const Floats y = m.run(inverse(1), {-30, 0, 72});
  CHECK(near({y[0], y[1], y[2] * std::exp(72.0F)}, {1, 0.5, 1}));
  CHECK(m.primitives(inverse(2)) == "Activation Shift Activation");
}

TEST_CASE("the guard against a zero divisor ends in a Relu, whose zero has no slack") {
  ModelBuilder m;
  const auto x = m.input({1, 2});
  const auto is_zero = m.node("Not", {m.node("Cast", {x}, {{"to", kBool}})});
  CHECK(m.run(is_zero, {0, 1e-20F}) == Floats{1, 0});
  CHECK(last<core::Activation>(m.lower(is_zero)).function == core::Function::Relu);
  CHECK(mentions(m.primitives(m.node("ai.onnx.ml:Normalizer", {x})), "Shift Activation Add"));
}

}  // namespace
}  // namespace onnxverify::testing
