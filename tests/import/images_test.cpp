// Convolutions, pools and Resize: their values, and the layout that the core's speed relies on.
#include <doctest/doctest.h>

#include <cmath>

#include "import/model_builder.h"

namespace onnxverify::testing {
namespace {

std::string batch_norm(ModelBuilder& m, const std::string& x, std::int64_t channels) {
  return m.node("BatchNormalization",
                {x, m.random({channels}), m.random({channels}), m.random({channels}),
                 m.floats({channels}, counting(channels))});
}

/// Output (m, y, x) of a [1, 4, 5, 6] image by a [6, 2, 2, 3] kernel in two groups, with strides
/// (2, 1), dilations (1, 2) and padding (1, 2) in front.
float convolve_at(const Floats& image, const Floats& kernel, int m, int y, int x) {
  float sum = 0;
  for (int term = 0; term < 12; ++term) {
    const int row = 2 * y + term / 3 % 2 - 1;
    const int column = x + 2 * (term % 3) - 2;
    if (row >= 0 && row < 5 && column >= 0 && column < 6) {
      sum += kernel[m * 12 + term] * image[((m / 3 * 2 + term / 6) * 5 + row) * 6 + column];
    }
  }
  return sum;
}

TEST_CASE("Conv follows its definition with groups, strides, dilations and uneven pads") {
  const Floats image = random_floats(120, 1);
  const Floats kernel = random_floats(72, 2);
  Floats expected(6 * 3 * 5);
  for (int j = 0; j < std::ssize(expected); ++j) {
    expected[j] = convolve_at(image, kernel, j / 15, j / 5 % 3, j % 5);
  }
  const Attributes attributes{{"group", 2},
                              {"strides", Integers{2, 1}},
                              {"dilations", Integers{1, 2}},
                              {"pads", Integers{1, 2, 0, 1}}};
  ModelBuilder m;
  const auto x = m.input({1, 4, 5, 6});
  CHECK(near(m.run(m.node("Conv", {x, m.floats({6, 2, 2, 3}, kernel)}, attributes), image),
             expected));

  Floats both = image;
  both.insert(both.end(), kernel.begin(), kernel.end());
  CHECK(near(m.run(m.node("Conv", {x, m.input({6, 2, 2, 3})}, attributes), both), expected));
}

TEST_CASE("auto_pad puts the odd pad after or before") {
  ModelBuilder m;
  const Names inputs{m.input({1, 1, 3}), m.floats({1, 1, 2}, {1, 10})};
  CHECK(m.run(m.node("Conv", inputs, {{"auto_pad", "SAME_UPPER"}}), counting(3)) ==
        Floats{21, 32, 3});
  CHECK(m.run(m.node("Conv", inputs, {{"auto_pad", "SAME_LOWER"}}), counting(3)) ==
        Floats{10, 21, 32});
}

TEST_CASE("ConvTranspose spreads each input over the kernel") {
  ModelBuilder m;
  const Names inputs{m.input({1, 1, 2}), m.floats({1, 1, 3}, {1, 10, 100})};
  const auto with = [&](const Attribute& attribute) {
    return m.run(m.node("ConvTranspose", inputs, {{"strides", Integers{2}}, attribute}), {1, 2});
  };
  CHECK(with({"output_padding", Integers{1}}) == Floats{1, 10, 102, 20, 200, 0});
  CHECK(with({"pads", Integers{1, 0}}) == Floats{10, 102, 20, 200});
  CHECK(with({"auto_pad", "SAME_UPPER"}) == Floats{1, 10, 102, 20});
}

TEST_CASE("a residual block gathers only its input") {
  ModelBuilder m;
  const Attributes same{{"pads", Integers{1, 1, 1, 1}}};
  const auto x = m.node("Sub", {m.input({1, 3, 4, 4}), m.random({3, 1, 1})});
  const auto inner =
      m.node("Relu", {batch_norm(m, m.node("Conv", {x, m.random({3, 3, 3, 3})}, same), 3)});
  const auto sum = m.node("Add", {x, inner});
  const auto pooled = m.node("MaxPool", {m.node("Conv", {sum, m.random({2, 3, 3, 3})}, same)},
                             {{"kernel_shape", Integers{2, 2}}});
  const auto y = m.node("Gemm", {m.node("Flatten", {pooled}), m.random({18, 2})});
  CHECK(m.primitives(y) ==
        "Gather Shift Conv Shift Scale Scale Shift Activation Add Conv Max Dense");
  for (const graph::Node& node : m.lower(y).nodes) {
    if (const auto* shift = std::get_if<graph::Shift>(&node.operation)) {
      CHECK(shift->terms.values.size() == 3);
    }
  }
  CHECK(last<graph::Scale>(m.lower(y)).factors.roundings == 4);
}

TEST_CASE("a dense layer after Flatten takes the channels-last order into its weights") {
  ModelBuilder m;
  const auto image = m.node("Conv", {m.input({1, 1, 2}), m.floats({2, 1, 1}, {1, 3})});
  const auto y =
      m.node("MatMul", {m.node("Flatten", {image}), m.floats({4, 1}, {1000, 100, 10, 1})});
  CHECK(m.run(y, {1, 2}) == Floats{1236});
  CHECK(m.primitives(y) == "Dense Dense");
}

TEST_CASE("a zero Pad goes into the convolution after it") {
  ModelBuilder m;
  const auto padded = m.node("Pad", {m.input({1, 1, 3}), m.list({0, 0, 2, 0, 0, 1})});
  const auto y = m.node("Conv", {padded, m.floats({1, 1, 2}, {1, 10})});
  CHECK(m.run(y, counting(3)) == Floats{0, 10, 21, 32, 3});
  CHECK(m.primitives(y) == "Conv");
}

TEST_CASE("pools count and skip their padding as told") {
  ModelBuilder m(19);
  const auto x = m.input({1, 1, 4});
  const auto pool = [&](const char* op, Attributes attributes) {
    attributes.insert(
        attributes.end(),
        {{"kernel_shape", Integers{3}}, {"strides", Integers{2}}, {"pads", Integers{1, 1}}});
    return m.run(m.node(op, {x}, attributes), {-3, -6, -9, -12});
  };
  CHECK(pool("MaxPool", {}) == Floats{-3, -6});
  CHECK(pool("MaxPool", {{"ceil_mode", 1}}) == Floats{-3, -6, -12});
  CHECK(pool("AveragePool", {}) == Floats{-4.5, -9});
  CHECK(pool("AveragePool", {{"ceil_mode", 1}, {"count_include_pad", 1}}) == Floats{-3, -9, -6});
}

TEST_CASE("ceil_mode adds no window that starts past the input") {
  ModelBuilder m;
  const auto y =
      m.node("MaxPool", {m.input({1, 1, 2})},
             {{"kernel_shape", Integers{1}}, {"strides", Integers{2}}, {"ceil_mode", 1}});
  CHECK(m.run(y, {1, 2}) == Floats{1});
}

TEST_CASE("forms that ONNX Runtime computes differently from the specification are refused") {
  ModelBuilder m(17);
  const auto x = m.input({1, 1, 7});
  const auto pool = [&](const char* op, const std::string& input, Attributes attributes) {
    attributes.push_back({"kernel_shape", Integers{2}});
    return m.refusal(m.node(op, {input}, attributes));
  };
  CHECK(mentions(pool("MaxPool", x, {{"auto_pad", "SAME_UPPER"}, {"dilations", Integers{2}}}),
                 "dilations"));
  CHECK(mentions(pool("MaxPool", x, {{"auto_pad", "SAME_UPPER"}, {"strides", Integers{7}}}),
                 "strides"));
  CHECK(mentions(
      pool("MaxPool", x, {{"auto_pad", "VALID"}, {"strides", Integers{2}}, {"ceil_mode", 1}}),
      "ceil_mode"));
  CHECK(mentions(pool("AveragePool", x,
                      {{"count_include_pad", 1}, {"strides", Integers{2}}, {"ceil_mode", 1}}),
                 "needs opset 19"));
  const auto pads = m.list({0, 0, 1, 0, 0, 1});
  CHECK(mentions(pool("MaxPool", m.node("Pad", {x, pads}), {}), "may be negative"));
  CHECK(pool("MaxPool", m.node("Pad", {m.node("Relu", {x}), pads}), {}).empty());
  CHECK(mentions(
      m.refusal(m.node("ConvTranspose", {x, m.random({1, 1, 2})}, {{"output_shape", Integers{9}}})),
      "output_shape"));
  CHECK(mentions(
      m.refusal(m.node("Slice", {x, m.list({3}), m.list({INT64_MAX}), m.list({2}), m.list({-1})})),
      "negative step"));
}

TEST_CASE("Conv takes SAME with a wide stride only where no runtime crops the input") {
  ModelBuilder m;
  const auto conv = [&, x = m.input({1, 1, 12})](const std::string& mode, int stride) {
    return m.node("Conv", {x, m.floats({1, 1, 1}, {1})},
                  {{"auto_pad", mode}, {"strides", Integers{stride}}});
  };
  CHECK(m.run(conv("SAME_UPPER", 2), counting(12)) == Floats{1, 3, 5, 7, 9, 11});
  CHECK(mentions(m.refusal(conv("SAME_UPPER", 3)), "runtimes disagree"));
  CHECK(m.run(conv("SAME_LOWER", 3), counting(12)) == Floats{1, 4, 7, 10});
  CHECK(mentions(m.refusal(conv("SAME_LOWER", 4)), "runtimes disagree"));
}

TEST_CASE("ConvTranspose before opset 11 takes only an even implied padding") {
  ModelBuilder m(10);
  const Names inputs{m.input({1, 1, 3}), m.floats({1, 1, 2}, {1, 10})};
  const auto sized = [&](int size) {
    return m.node("ConvTranspose", inputs, {{"output_shape", Integers{size}}});
  };
  CHECK(m.run(sized(2), counting(3)) == Floats{12, 23});
  CHECK(mentions(m.refusal(sized(3)), "needs opset 11"));
}

TEST_CASE("a ceil_mode window that holds only the zeros of a Pad is refused") {
  ModelBuilder m;
  const auto pool = [&, x = m.node("Relu", {m.input({1, 1, 5})})](int before) {
    return m.node("MaxPool", {m.node("Pad", {x, m.list({0, 0, before, 0, 0, 1})})},
                  {{"kernel_shape", Integers{2}}, {"strides", Integers{2}}, {"ceil_mode", 1}});
  };
  CHECK(m.run(pool(0), counting(5)) == Floats{2, 4, 5});
  CHECK(mentions(m.refusal(pool(1)), "drops the window"));
}

TEST_CASE("Resize picks or interpolates, with weights wide enough for float32 coordinates") {
  ModelBuilder m;
  const Names inputs{m.input({1, 2}), "", m.floats({2}, {1, 2})};
  CHECK(m.run(m.node("Resize", inputs), {0, 4}) == Floats{0, 0, 4, 4});
  const auto linear = m.node("Resize", inputs, {{"mode", "linear"}});
  CHECK(m.run(linear, {0, 4}) == Floats{0, 1, 3, 4});
  CHECK(last<graph::Constant>(m.lower(linear)).radius[1] >= 4 * 0x1p-24F);
  CHECK(m.run(m.node("Resize", inputs, {{"mode", "cubic"}}), {0, 256}) ==
        Floats{-27, 58, 198, 283});
  CHECK(mentions(m.refusal(m.node("Resize", inputs, {{"mode", "cubic"}, {"cubic_coeff_a", -2.0F}})),
                 "cubic_coeff_a=-2"));
}

TEST_CASE("the older forms of Resize hold in their own opsets") {
  for (const int opset : {11, 13}) {
    ModelBuilder m(opset);
    const auto y = m.node(
        "Resize", {m.input({4}), "", m.floats({1}, {0.5})},
        {{"coordinate_transformation_mode", "tf_half_pixel_for_nn"}, {"nearest_mode", "floor"}});
    CHECK((opset == 11 ? m.run(y, counting(4)) == Floats{2, 4} : mentions(m.refusal(y), "ended")));
  }
  ModelBuilder m(9);
  CHECK(mentions(m.refusal(m.node("Upsample", {m.input({4}), m.floats({1}, {0.5})})), "below 1"));
}

TEST_CASE(
    "before opset 19 an AveragePool after a Pad may not overhang, even if nothing is padded") {
  for (const int pad : {0, 2}) {
    for (const int opset : {18, 19}) {
      ModelBuilder m(opset);
      const auto padded = m.node("Pad", {m.input({1, 1, 3}), m.list({0, 0, pad, 0, 0, 0})});
      const auto y =
          m.node("AveragePool", {padded},
                 {{"kernel_shape", Integers{2}}, {"strides", Integers{2}}, {"ceil_mode", 1}});
      CHECK(mentions(m.refusal(y), "after a Pad") == (opset == 18));
    }
  }
}

TEST_CASE("a Resize with too many taps is refused before their tables are made") {
  ModelBuilder m;
  const Names inputs{m.input({3, 2}), "", m.floats({2}, {1, 8388608})};
  CHECK(mentions(m.refusal(m.node("Resize", inputs, {{"mode", "linear"}})),
                 "[16777216, 3, 3] is past the limit"));
}

TEST_CASE("tf_half_pixel_for_nn is refused where it would move an axis that keeps its size") {
  ModelBuilder m(11);
  const auto refusal = [&, x = m.input({2, 2})](const Attribute& mode) {
    return m.refusal(m.node("Resize", {x, "", m.floats({2}, {1, 2})},
                            {{"coordinate_transformation_mode", "tf_half_pixel_for_nn"}, mode}));
  };
  CHECK(refusal({"nearest_mode", "floor"}).empty());
  CHECK(mentions(refusal({"nearest_mode", "round_prefer_ceil"}), "runtimes disagree"));
  CHECK(mentions(refusal({"mode", "linear"}), "runtimes disagree"));
}

}  // namespace
}  // namespace onnxverify::testing
