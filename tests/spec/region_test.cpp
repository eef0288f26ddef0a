#include <fmt/format.h>

#include <cmath>

#include "scratch.h"
#include "spec/readers.h"

namespace onnxverify::testing {
namespace {

using Ends = std::vector<double>;

Ends box_of(const std::string& text, const Ports& inputs = one_tensor("in", {1, 2}),
            const std::filesystem::path& folder = {}) {
  return ends_of(region_of(text, inputs, folder).cases().at(0));
}

spec::Query claim(const std::string& text) {
  return query_of(region_of("lower 0\nupper 1\n" + text));
}

void refused(const std::string& text, std::string_view message) {
  CAPTURE(text);
  check_refused([&] { query_of(region_of(text)); }, message);
}

TEST_CASE("a centre and a radius give the same box as its corners") {
  CHECK(box_of("center 0.5 0.8\nradius 0.1") == box_of("lower 0.4 0.7\nupper 0.6 0.9"));
  CHECK(box_of("center 0.9 -0.9\nradius 0.1, 0.1").at(1) == 1);
}

TEST_CASE("a region reads the same however it was typed or saved") {
  for (const char* text :
       {"center 1 -2\nradius .5",
        "\xEF\xBB\xBF# note\r\nCENTER\t1,\t-2\r\n\r\nRadius 5E-1 # why\r\n",
        "radius 0.5\rcentre: [1.0,-2.0]\r", "  center = +1; -2  \n radius 0.5 0.5"}) {
    CHECK(box_of(text) == Ends{0.5, 1.5, -2.5, -1.5});
  }
}

TEST_CASE("an element's range replaces the general one, and clip cuts both") {
  CHECK(box_of("x[1] in [-3,4]\ncenter 1\nradius 1") == Ends{0, 2, -3, 4});
  CHECK(box_of("center 1\nradius 1\nin[0, 1] in [-3, 4]\nclip 0.5 3") == Ends{0.5, 2, 0.5, 3});
}

TEST_CASE("values spread over channels, first or last") {
  const Ends first = box_of("lower 1 2 3\nupper 9", one_tensor("in", {1, 3, 4, 4}));
  CHECK(Ends{first[0], first[30], first[32], first[94]} == Ends{1, 1, 2, 3});
  const Ends last = box_of("lower 1 2 3\nupper 9", one_tensor("in", {1, 4, 4, 3}));
  CHECK(Ends{last[0], last[2], last[4], last[6]} == Ends{1, 2, 3, 1});
  check_refused([] { box_of("lower 1 2 3\nupper 9", one_tensor("in", {1, 3, 3})); }, "two axes");
  check_refused([] { box_of("lower 1 2 3\nupper 9", one_tensor("in", {1, 1, 3, 3})); }, "found 3");
}

TEST_CASE("lines below `input` are about that input") {
  const Ports inputs = {{"input.1", {1, 2}, 0, 2},
                        {"mask", {2}, 2, 2, graph::ElementType::Boolean}};
  CHECK(box_of("input input.1\nlower 0\nupper 2\ninput mask\ncenter 1 0\ninput.1[1] in [3, 4]",
               inputs) == Ends{0, 2, 3, 4, 1, 1, 0, 0});
  CHECK(box_of("lower 0\nupper 2\ninput mask\ncenter 1\nradius 0", inputs) ==
        Ends{0, 2, 0, 2, 1, 1, 1, 1});
  check_refused([&] { box_of("lower 0\nupper 1\ninput mask\nx[0] in [1, 1]", inputs); },
                "own name");
}

TEST_CASE("values come from files beside the region") {
  const ScratchFolder folder;
  folder.write("échantillons #1.csv", "a;b\n1;2\n3;4\n5;6\n");
  folder.write("noise.txt", "0.5\n1\n");
  const Ports inputs = one_tensor("in", {1, 2});
  CHECK(box_of("center \"échantillons #1.csv\" row 1\nradius noise.txt", inputs, folder.path()) ==
        Ends{2.5, 3.5, 3, 5});
  spec::Region region =
      region_of("center \"échantillons #1.csv\"\nradius 1", inputs, folder.path());
  REQUIRE(region.center_rows);
  region.set_center_row(2);
  region.scale_radius(0.25);
  CHECK(ends_of(region.cases().at(0)) == Ends{4.75, 5.25, 5.75, 6.25});
  check_refused([&] { box_of("center \"échantillons #1.csv\" row 3", inputs, folder.path()); },
                "has 3 rows");
  check_refused([&] { box_of("center noise.txt row 1\nradius 1", inputs, folder.path()); },
                "1 row");
  check_refused([&] { box_of("center gone.csv", inputs, folder.path()); }, "r:1:8: cannot read");
}

TEST_CASE("a claim is unsafe exactly where it is false") {
  const spec::Query query = claim(
      "prove (2*y[0] - y[1] > 0 and y[2]/2 <= 1) or -(y[0] + 1) * 2 >= x[1]\n"
      "prove -2 <= Y[1] < 2 or not out[0, 2] != 1");
  for (int code = 0; code < 7 * 7 * 7; ++code) {
    const Ends y = {code % 7 - 3.0, std::floor(code / 7.0) - 7 * std::floor(code / 49.0) - 3,
                    std::floor(code / 49.0) - 3};
    const bool holds = ((2 * y[0] - y[1] > 0 && y[2] / 2 <= 1) || -(y[0] + 1) * 2 >= 0) &&
                       ((-2 <= y[1] && y[1] < 2) || y[2] == 1);
    REQUIRE(is_unsafe(query, {1, 0}, y) == !holds);
  }
}

TEST_CASE("a tie fails argmax and argmin") {
  for (const char* text : {"prove argmax(y) == 1", "prove ARGMAX(out) stable"}) {
    CHECK_FALSE(is_unsafe(claim(text), {0, 0}, {1, 2, 1}));
    CHECK(is_unsafe(claim(text), {0, 0}, {1, 2, 2}));
  }
  CHECK_FALSE(is_unsafe(claim("prove argmin(y) = 0"), {0, 0}, {1, 2, 2}));
  CHECK(is_unsafe(claim("prove argmin(y) = 0"), {0, 0}, {1, 1, 2}));
  CHECK_FALSE(is_unsafe(claim("prove argmax(y) stable or y[0] > 4"), {0, 0}, {5, 2, 2}));
  CHECK(is_unsafe(claim("prove not argmax(y) stable"), {0, 0}, {1, 2, 1}));
}

TEST_CASE("a constraint between inputs is in every clause") {
  for (const char* constraint : {"x[0] + x[1] <= 1", "assume 1 - x[0] >= x[1]"}) {
    const spec::Query query = claim(fmt::format("{}\nprove argmax(y) == 0", constraint));
    CHECK(is_unsafe(query, {0.5, 0.5}, {0, 0, 1}));
    CHECK_FALSE(is_unsafe(query, {0.75, 0.5}, {0, 1, 1}));
  }
  CHECK(box_of("lower 0\nx[0] + 2*x[1] <= 1") == Ends{0, 1, 0, 0.5});
  CHECK(claim("assume x[0] <= 0.25 or x[0] >= 0.75").cases.size() == 2);
}

TEST_CASE("a region that contradicts itself is an error, not a proof") {
  refused("lower 0 1\nupper 1 0", "r:2:1: in[1] has an empty range");
  refused("center 5\nradius 1\nclip 0 1", "outside `clip`");
  refused("lower 0\nupper 1\nx[0] in [2, 1]", "r:3:9: the range is empty");
  refused("lower 0\nupper 1\nx[0] > 1", "r:3:1: the region is empty");
  refused("lower 0\nupper 1\nx[0] + x[1] <= -0.1", "the region is empty");
  refused("lower 0\nupper 1\nx[0] + x[1] <= 1\n3*x[0] + 3*x[1] >= 3.1", "the region is empty");
  refused("lower 0\nupper 1\nx[0] + x[1] < 1\nx[0] + x[1] > 1", "the region is empty");
  CHECK(claim("x[0] + x[1] == 0.3\nprove y[0] > 0").cases.at(0).clauses.size() == 1);
}

TEST_CASE("a decimal comma is never taken as two numbers") {
  refused("center 1 1\nradius 0,1", "r:2:8: `0,1` may be one number or two");
  refused("center 1,234.5\nradius 1", "may be one number or two");
  refused("center 0,5; 0,8\nradius 1", "decimal comma");
  refused("lower 0\nupper 1\nprove y[0] <= 2,3", "r:3:16: expected a decimal point");
  refused("lower 0\nupper 1\nx[0] in [0,4, 0,6]", "decimal comma");
  refused("lower 0\nupper 1\nx[0] in [0,4; 0,6]", "decimal comma");
  refused("lower 0\nupper 1\nclip 0,1 0,9", "decimal points");
}

TEST_CASE("a fault in a region gets its place and what was expected") {
  refused("", "in[0] has no lower bound");
  refused("clip 0 1", "in[0] has no lower bound");
  refused("center 1", "no radius");
  refused("radius 1", "no center");
  refused("center 1 2 3", "r:1:8: expected 1 value, or 2 (one an element), found 3");
  refused("\r\ncenter 1 NaN", "r:2:10: expected a finite number");
  refused("center 1e999", "r:1:8: a number is too large");
  refused("centr 1", "r:1:1: expected center, radius");
  refused("center 1\ncenter 2", "given twice");
  refused("center 1\nradius -1", "a radius of 0 or more");
  refused("center 1\nradius 1\nlower 0", "either a radius or lower and upper");
  refused("normalize mean 0 std 0", "std must not be zero");
  refused("input z", "an input of the model (`in`)");
  refused("y[0] <= 1", "starts with `prove`");
  refused(std::string("c\0e\0", 4), "UTF-16");
  refused("lower 0\nupper 1\nprove y[3] > 0", "r:3:7: expected an index of `y` from 0 to 2");
  refused("lower 0\nupper 1\nprove y[0] * y[1] > 0", "must be linear");
  refused("lower 0\nupper 1\nprove y[0]", "expected a comparison");
  refused("lower 0\nupper 1\nprove argmax(y) == 3", "a class from 0 to 2");
  refused("lower 0\nupper 1\nprove " + std::string(100000, '('), "nested past the limit");
}

}  // namespace
}  // namespace onnxverify::testing
