// The ladder and the claims, on the host.
#include <fmt/format.h>

#include <cmath>

#include "api/loaded_region.h"
#include "subject.h"

namespace onnxverify::test {
namespace {

Subject absolute(const std::string& text, const exporter::Settings& settings = {}) {
  return {"models/absolute", Region::from_text(text), settings};
}

/// The region of the wine example, with other claims.
Subject wine(const std::string& claims) {
  const std::string text(Region::from_file(in_tree("models/wine.txt")).loaded().source->text());
  return {"models/wine", Region::from_text(text.substr(0, text.find("prove ")) + claims)};
}

constexpr onnxverify_rung kRungs[] = {ONNXVERIFY_INTERVALS, ONNXVERIFY_ROWS, ONNXVERIFY_CROWN,
                                      ONNXVERIFY_SPLIT};

}  // namespace

TEST_CASE("a check stops on the first rung that proves") {
  Subject loose = absolute("center 0\nradius 1\nprove y[0] <= 2.1");
  CHECK(loose.check(ONNXVERIFY_SPLIT) == ONNXVERIFY_PROVED);
  CHECK(loose.report.rung == ONNXVERIFY_INTERVALS);

  Subject tight = absolute("center 0\nradius 1\nprove y[0] <= 1.001");
  CHECK(tight.check(ONNXVERIFY_INTERVALS) == ONNXVERIFY_UNKNOWN);
  CHECK(tight.check(ONNXVERIFY_SPLIT) == ONNXVERIFY_PROVED);
  CHECK(tight.report.rung == ONNXVERIFY_ROWS);
}

TEST_CASE("splitting proves what CROWN cannot, and leaves out no part of the box") {
  Subject either = absolute("center 0\nradius 1\nprove y[0] < 0.6 or y[0] > 0.4");
  CHECK(either.check(ONNXVERIFY_CROWN) == ONNXVERIFY_UNKNOWN);
  CHECK(either.check(ONNXVERIFY_SPLIT) == ONNXVERIFY_PROVED);
  CHECK(either.report.rung == ONNXVERIFY_SPLIT);
  for (int gap = -9; gap < 10; ++gap) {
    // False in one narrow place.
    CHECK(absolute(
              fmt::format("center 0\nradius 1\nprove x[0] < {0} or x[0] > {0}", gap / 10.0 + 0.03))
              .check(ONNXVERIFY_SPLIT) == ONNXVERIFY_UNKNOWN);
  }
}

TEST_CASE("a claim that fails only at the edge of the box is not proved") {
  for (const char* text :
       {"center 0.1\nradius 0.2\nprove y[0] < 0.3",
        "center 16777216\nradius 0.5\nprove x[0] <= 16777216", "center 0\nradius 1\nprove y[0] > 0",
        "center 0\nradius 1\nprove 1 < 0", "center 3e38\nradius 3e38\nprove y[0] >= -1"}) {
    CAPTURE(text);
    CHECK(absolute(text).check(ONNXVERIFY_SPLIT) == ONNXVERIFY_UNKNOWN);
  }
}

TEST_CASE("clip and corners cut the box, and a reading beyond them is refused") {
  for (const char* limit :
       {"clip -0.5 0.5", "x[0] in [-0.5, 0.5]", "assume x[0] <= 0.5 and x[0] >= -0.5"}) {
    CAPTURE(limit);
    const Subject subject = absolute(std::string("center 0\nradius 9\nprove y[0] < 0.6\n") + limit);
    const auto check_at = [&](float reading) {
      return onnxverify_check(&subject.checker, &reading, nullptr, ONNXVERIFY_CROWN,
                              ONNXVERIFY_UNLIMITED, nullptr);
    };
    CHECK(check_at(0.5F) == ONNXVERIFY_PROVED);
    CHECK(check_at(0.51F) == ONNXVERIFY_BAD_READING);
  }
}

TEST_CASE("`stable` means the class of the reading, not of the exported centre") {
  Subject subject = wine("prove argmax(y) stable");
  const std::vector<float> other = {14.23F, 1.71F, 2.43F, 15.6F, 127,   2.8F, 3.06F,
                                    0.28F,  2.29F, 5.64F, 1.04F, 3.92F, 1065};
  const std::vector<float> radius = subject.radius(0.05F);
  for (const onnxverify_rung rung : kRungs) {
    CHECK(subject.check(rung, 0.05F) == ONNXVERIFY_PROVED);
    CHECK(subject.report.winner == 2);
    CHECK(onnxverify_check(&subject.checker, other.data(), radius.data(), rung,
                           ONNXVERIFY_UNLIMITED, &subject.report) == ONNXVERIFY_PROVED);
    CHECK(subject.report.winner == 0);
    CHECK(onnxverify_check_box(&subject.checker, other.data(), other.data(), rung,
                               ONNXVERIFY_UNLIMITED, nullptr) == ONNXVERIFY_PROVED);
    CHECK(subject.check(rung, 20) == ONNXVERIFY_UNKNOWN);
  }
  CHECK(wine("prove argmin(y) stable").check(ONNXVERIFY_CROWN, 0.001F) == ONNXVERIFY_PROVED);
  CHECK(wine("prove argmax(y) stable and y[2] < 0.1").check(ONNXVERIFY_CROWN, 0.05F) ==
        ONNXVERIFY_UNKNOWN);
  CHECK_THROWS_WITH_AS(wine("prove argmax(y) stable or y[0] < 1"),
                       doctest::Contains("cannot stand under"), Error);
}

TEST_CASE("a paused check ends as an unbroken one does, within the stated work") {
  Subject subject = wine("prove argmax(y) stable");
  for (const onnxverify_rung rung : kRungs) {
    for (const float multiple : {0.1F, 1.0F, 1.5F, 2.0F, 9.0F}) {
      const onnxverify_status whole = subject.check(rung, multiple);
      CHECK(static_cast<double>(subject.report.work) <= subject.image.most_work()[rung]);
      onnxverify_report report{};
      onnxverify_status status = onnxverify_check(
          &subject.checker, subject.sample(), subject.radius(multiple).data(), rung, 1, &report);
      CHECK(status == ONNXVERIFY_OUT_OF_BUDGET);
      while (status == ONNXVERIFY_OUT_OF_BUDGET) {
        const std::uint64_t before = report.work;
        status = onnxverify_resume(&subject.checker, 1, &report);
        CHECK(static_cast<double>(report.work - before) <= subject.image.longest_step());
      }
      CHECK(status == whole);
      CHECK(report.work == subject.report.work);
      CHECK(onnxverify_resume(&subject.checker, 1, &report) == ONNXVERIFY_NOT_PAUSED);
    }
  }
}

TEST_CASE("an inference ends a paused check") {
  const Subject subject("models/wine");
  float outputs[3];
  CHECK(onnxverify_check(&subject.checker, subject.sample(), nullptr, ONNXVERIFY_CROWN, 1,
                         nullptr) == ONNXVERIFY_OUT_OF_BUDGET);
  CHECK(onnxverify_run(&subject.checker, subject.sample(), outputs) == ONNXVERIFY_OK);
  CHECK(std::vector(outputs, outputs + 3) ==
        subject.model.evaluate(subject.brief.sample, Arithmetic::Ieee));
  CHECK(onnxverify_resume(&subject.checker, 1, nullptr) == ONNXVERIFY_NOT_PAUSED);
}

TEST_CASE("the largest radius is proved, and near the true one") {
  const Subject subject = absolute("center 0\nradius 0.1\nprove y[0] < 0.7");
  const auto largest = [&](float reading, std::uint32_t budget, onnxverify_status expected) {
    float multiple = -1;
    CHECK(onnxverify_largest_radius(&subject.checker, &reading, nullptr, ONNXVERIFY_ROWS, budget,
                                    &multiple) == expected);
    return multiple;
  };
  const float multiple = largest(0, ONNXVERIFY_UNLIMITED, ONNXVERIFY_PROVED);
  CHECK((multiple > 6.99F && multiple < 7));
  CHECK(largest(0, 1, ONNXVERIFY_OUT_OF_BUDGET) == 0);
  CHECK(largest(1, ONNXVERIFY_UNLIMITED, ONNXVERIFY_UNKNOWN) == 0);
}

TEST_CASE("a stream reuses a proof for the readings that it covers, and for no others") {
  Subject subject = absolute("center 0\nradius 0.1\nprove y[0] < 1");
  const auto next = [&](float reading, float widening = 4) {
    return onnxverify_check_next(&subject.checker, &reading, nullptr, widening, ONNXVERIFY_SPLIT,
                                 ONNXVERIFY_UNLIMITED, &subject.report);
  };
  const auto is_reused = [&](float reading) {
    return next(reading) == ONNXVERIFY_PROVED && subject.report.work == 0;
  };
  CHECK_FALSE(is_reused(0));
  CHECK((is_reused(0.29F) && is_reused(-0.29F)));
  CHECK_FALSE(is_reused(-0.31F));
  CHECK_FALSE(is_reused(0));
  CHECK_FALSE(is_reused(0.31F));
  CHECK(next(0.85F) == ONNXVERIFY_PROVED);  // But not at four times the radius.
  CHECK(is_reused(0.85F));
  CHECK(next(0.95F) == ONNXVERIFY_UNKNOWN);
  CHECK(next(0.95F) == ONNXVERIFY_UNKNOWN);
  CHECK(next(0, 0.5F) == ONNXVERIFY_BAD_ARGUMENT);
  CHECK(next(0, NAN) == ONNXVERIFY_BAD_ARGUMENT);

  // Bounds, an inference and a paused check leave a box behind that is no proof.
  const float ends[] = {-2, 2};
  float y[2];
  for (int call = 0; call < 3; ++call) {
    REQUIRE(next(0) == ONNXVERIFY_PROVED);
    const onnxverify_checker* checker = &subject.checker;
    CHECK((call == 0 ? onnxverify_bound_box(checker, ends, ends + 1, ONNXVERIFY_CROWN, y, y + 1)
           : call == 1
               ? onnxverify_run(checker, ends, y)
               : onnxverify_check_box(checker, ends, ends + 1, ONNXVERIFY_CROWN, 1, nullptr)) >= 0);
    CHECK(next(-1.5F) == ONNXVERIFY_UNKNOWN);
  }
}

TEST_CASE("a reused proof names the winner of the new reading") {
  Subject subject = wine("prove argmax(y) stable");
  const std::vector<float> radius = subject.radius(0.1F);
  const std::vector<float> other = {14.23F, 1.71F, 2.43F, 15.6F, 127,   2.8F, 3.06F,
                                    0.28F,  2.29F, 5.64F, 1.04F, 3.92F, 1065};
  for (const int step : {0, 1, 2, 3}) {
    CHECK(onnxverify_check_next(&subject.checker, step < 2 ? subject.sample() : other.data(),
                                radius.data(), 4, ONNXVERIFY_CROWN, ONNXVERIFY_UNLIMITED,
                                &subject.report) == ONNXVERIFY_PROVED);
    CHECK(subject.report.winner == (step < 2 ? 2 : 0));
    CHECK((subject.report.work == 0) == (step % 2 == 1));
  }
}

TEST_CASE("bounds are infinite where the model may overflow") {
  const Subject subject("models/wine");
  const std::vector<float> far(13, 3e38F);
  float lower[3];
  float upper[3];
  CHECK(onnxverify_bound_box(&subject.checker, subject.sample(), far.data(), ONNXVERIFY_CROWN,
                             lower, upper) == ONNXVERIFY_UNKNOWN);
  CHECK((lower[0] == -INFINITY && upper[2] == INFINITY));
}

TEST_CASE("CROWN on six layers of 50 neurons fits 6 KB, and too little RAM says what is needed") {
  graph::Graph graph;
  graph.output = graph.add(graph::Input{}, {}, 5, "x");
  for (const std::uint32_t width : {50, 50, 50, 50, 50, 50, 5}) {
    core::Geometry geometry;
    geometry.input_channels = graph.output_size();
    geometry.output_channels = width;
    const auto weights = std::make_shared<std::vector<float>>(graph.output_size() * width, 0.5F);
    graph.output = graph.add(graph::Linear{geometry, weights}, {graph.output}, width, "dense");
    if (width == 50) {
      graph.output = graph.add(core::Activation{}, {graph.output}, width, "relu");
    }
  }
  const auto compile = [&](std::size_t ram) {
    return exporter::CompiledImage(graph, exporter::empty_brief(graph), {ONNXVERIFY_CROWN, 0, ram});
  };
  CHECK(compile(6144).workspace_bytes() <= 6144);
  CHECK(compile(6144).view().lanes == 2);
  CHECK_THROWS_WITH_AS(compile(4096), doctest::Contains("needs at least"), Error);
}

}  // namespace onnxverify::test
