// Reading and writing elements by constant indices.
#include <doctest/doctest.h>

#include <cmath>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

TEST_CASE("GatherElements replaces one coordinate and GatherND the leading ones") {
  ModelBuilder m;
  const auto x = m.input({2, 3});
  const auto gather = [&](const char* op, const Shape& shape, const Integers& indices,
                          const Attributes& attributes = {}) {
    return m.node(op, {x, m.integers(shape, indices)}, attributes);
  };
  const auto on = [&](const std::string& y) { return m.run(y, counting(6)); };
  CHECK(on(gather("GatherElements", {1, 2}, {1, 0})) == Floats{4, 2});
  CHECK(on(gather("GatherElements", {2, 2}, {-1, 0, 1, 1}, {{"axis", 1}})) == Floats{3, 1, 5, 5});
  CHECK(on(gather("GatherND", {2, 2}, {1, -1, 0, 1})) == Floats{6, 2});
  CHECK(on(gather("GatherND", {1}, {1})) == Floats{4, 5, 6});
  CHECK(on(gather("GatherND", {2, 1}, {2, 0}, {{"batch_dims", 1}})) == Floats{3, 4});
  CHECK(mentions(m.refusal(gather("GatherElements", {1, 1}, {2})), "index 2 is outside"));
  CHECK(mentions(m.refusal(gather("GatherElements", {1, 4}, {0, 0, 0, 0})), "do not fit"));
  CHECK(mentions(m.refusal(gather("GatherND", {3}, {0, 0, 0})), "do not fit"));
  CHECK(mentions(m.refusal(gather("GatherND", {1, 1}, {0}, {{"batch_dims", 1}})), "do not fit"));
}

TEST_CASE("a scatter replaces each element at most once, or reduces its updates") {
  ModelBuilder m(18);
  const auto x = m.input({3});
  const auto scatter = [&](const Integers& indices, const char* reduction) {
    return m.node("ScatterElements", {m.floats({4}, {-10, -20, -30, -40}), m.list(indices), x},
                  {{"reduction", reduction}});
  };
  CHECK(m.run(scatter({3, 0, -2}, "none"), counting(3)) == Floats{2, -20, 3, 1});
  CHECK(m.run(scatter({1, 0, 1}, "add"), counting(3)) == Floats{-8, -16, -30, -40});
  CHECK(m.run(scatter({1, 0, 1}, "max"), counting(3)) == Floats{2, 3, -30, -40});
  CHECK(mentions(m.refusal(scatter({3, 0, -1}, "none")), "two updates"));
  CHECK(mentions(m.refusal(scatter({0, 1, 2}, "mul")), "reduction=mul"));
  CHECK(mentions(m.refusal(scatter({0, 1}, "none")), "updates have shape"));
  const auto rows = m.floats({2, 3}, {7, 8, 9, INFINITY, 0, 0});
  CHECK(m.run(m.node("ScatterND", {rows, m.list({1}), x}), counting(3)) ==
        Floats{7, 8, 9, 1, 2, 3});
}

TEST_CASE("OneHot, EyeLike and NonZero fold") {
  ModelBuilder m;
  const auto x = m.input({2, 3});
  const auto on = [&](const std::string& y) { return m.run(y, counting(6)); };
  const Names hot{m.list({0, -1, 2}), m.list({2}), m.floats({2}, {5, 9})};
  CHECK(on(m.node("OneHot", hot)) == Floats{9, 5, 5, 9, 5, 5});
  CHECK(on(m.node("OneHot", hot, {{"axis", 0}})) == Floats{9, 5, 5, 5, 9, 5});
  CHECK(on(m.node("EyeLike", {x}, {{"k", 1}})) == Floats{0, 1, 0, 0, 0, 1});
  CHECK(on(m.node("NonZero", {m.floats({2, 2}, {0, 3, -1, 2})})) == Floats{0, 1, 1, 1, 0, 1});
  CHECK(mentions(m.refusal(m.node("NonZero", {x})), "must be a constant"));
}

}  // namespace
}  // namespace onnxverify::testing
