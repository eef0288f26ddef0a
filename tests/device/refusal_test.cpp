// What the device refuses, and that a refusal writes nothing.
#include <cfenv>
#include <cmath>
#include <random>

#include "exercise.h"
#include "subject.h"

namespace onnxverify::test {

TEST_CASE("a short or misaligned workspace, or a damaged or newer Plan, is refused untouched") {
  Subject subject("models/wine");
  const std::size_t bytes = subject.image.workspace_bytes();
  Words room(subject.workspace.size() + 1, 7);
  onnxverify_checker checker{};
  const auto refuses = [&](std::size_t plan_bytes, void* workspace, std::size_t workspace_bytes,
                           onnxverify_status why) {
    const std::uint32_t* plan = subject.plan.data();
    CHECK(onnxverify_open(&checker, plan, plan_bytes, workspace, workspace_bytes) == why);
    CHECK(onnxverify_load(&checker, plan, plan_bytes, workspace, workspace_bytes) == why);
  };
  refuses(subject.plan_bytes(), room.data(), bytes - 1, ONNXVERIFY_BAD_WORKSPACE);
  refuses(subject.plan_bytes(), room.data() + 1, bytes, ONNXVERIFY_BAD_WORKSPACE);
  refuses(subject.plan_bytes(), nullptr, bytes, ONNXVERIFY_BAD_WORKSPACE);
  refuses(subject.plan_bytes() - 1, room.data(), bytes, ONNXVERIFY_BAD_PLAN);
  refuses(0, room.data(), bytes, ONNXVERIFY_BAD_PLAN);
  for (std::size_t word = 0; word < subject.plan.size(); ++word) {
    const std::uint32_t bit = 1U << (word % 32);
    subject.plan[word] ^= bit;
    refuses(subject.plan_bytes(), room.data(), bytes,
            word == 1 ? ONNXVERIFY_UNSUPPORTED_PLAN : ONNXVERIFY_BAD_PLAN);
    subject.plan[word] ^= bit;
  }
  CHECK(room == Words(room.size(), 7));
  CHECK(onnxverify_check(&checker, subject.sample(), nullptr, ONNXVERIFY_CROWN, 1, nullptr) ==
        ONNXVERIFY_BAD_ARGUMENT);
}

TEST_CASE("a bad reading, radius, box or rounding mode is refused untouched") {
  const Subject subject("models/positive");
  const onnxverify_checker* checker = &subject.checker;
  const Words before = subject.workspace;
  float out[2] = {7, 7};
  const auto refuses = [&](const float* reading, const float* radius, onnxverify_status why) {
    CHECK(onnxverify_check(checker, reading, radius, ONNXVERIFY_CROWN, 99, nullptr) == why);
    CHECK(onnxverify_bound(checker, reading, radius, ONNXVERIFY_CROWN, out, out + 1) == why);
    CHECK(onnxverify_largest_radius(checker, reading, radius, ONNXVERIFY_CROWN, 99, out) == why);
  };
  const float* good = subject.sample();
  for (const float bad : {NAN, INFINITY, -INFINITY}) {
    const float reading[] = {0.5F, bad};
    refuses(reading, nullptr, ONNXVERIFY_BAD_READING);
    CHECK(onnxverify_run(checker, reading, out) == ONNXVERIFY_BAD_READING);
    CHECK(onnxverify_check_box(checker, good, reading, ONNXVERIFY_ROWS, 99, nullptr) ==
          ONNXVERIFY_BAD_READING);
  }
  for (const float bad : {NAN, -1.0F}) {
    const float radius[] = {0, bad};
    refuses(good, radius, ONNXVERIFY_BAD_READING);
    CHECK(onnxverify_bound_box(checker, good, radius, ONNXVERIFY_ROWS, out, out + 1) ==
          ONNXVERIFY_BAD_READING);
  }
  refuses(nullptr, nullptr, ONNXVERIFY_BAD_ARGUMENT);
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
    std::fesetround(mode);
    refuses(good, nullptr, ONNXVERIFY_BAD_ROUNDING_MODE);
    std::fesetround(FE_TONEAREST);
  }
  CHECK(subject.workspace == before);
  CHECK((out[0] == 7 && out[1] == 7));
}

TEST_CASE("without claims there are bounds, but nothing is proved") {
  Subject subject("models/positive", Region::from_text("center 0.5 0.8\nradius 0.1"));
  CHECK(subject.check(ONNXVERIFY_SPLIT) == ONNXVERIFY_NO_CLAIMS);
  float ends[2];
  CHECK(onnxverify_bound(&subject.checker, subject.sample(), nullptr, ONNXVERIFY_INTERVALS, ends,
                         ends + 1) == ONNXVERIFY_OK);
  CHECK((ends[0] < 1.904 && ends[0] > 1.90399 && ends[1] > 2.256 && ends[1] < 2.25601));
}

// The sanitizers' build is the real judge of this one.
TEST_CASE("a Plan with wrong words under a right checksum is refused, or is safe to use") {
  std::mt19937 random(3);
  std::uint32_t primitives = 0;
  for (const std::string& name : kEveryPrimitive) {
    const Subject subject(name);
    primitives |= subject.image.view().primitives;
    // Counts, offsets and indices, and not weights, are what is worth changing.
    std::vector<std::size_t> places;
    for (std::size_t word = 4; word < subject.plan.size(); ++word) {
      if (subject.plan[word] < 1U << 20U) {
        places.push_back(word);
      }
    }
    int taken = 0;
    const int rounds = static_cast<int>(2e7 / (subject.image.most_work()[1] + 2e4)) + 20;
    for (int round = 0; round < rounds; ++round) {
      Words plan = subject.plan;
      for (std::size_t changes = 1 + random() % 2; changes > 0; --changes) {
        std::uint32_t& word = plan[places[random() % places.size()]];
        const auto size = static_cast<std::uint32_t>(plan.size());
        const std::uint32_t choices[] = {
            0,        word + 1, word - 1,  2 * word,
            size - 1, ~0U,      1U << 31U, plan[places[random() % places.size()]]};
        word = choices[random() % std::size(choices)];
      }
      seal(plan);
      taken += exercise(plan, subject.brief.sample) ? 1 : 0;
    }
    CHECK((taken > 0 && taken < rounds));
  }
  const std::uint32_t all = (1U << static_cast<unsigned>(core::Primitive::Count)) - 1;
  CHECK((primitives & all) == all);
}

}  // namespace onnxverify::test
