// A libFuzzer target for the Plan loader, and for every pass over what it accepts. The input is an
// exported Plan. Its length, checksum and workspace places are put right, since no mutation would.
#include <cstring>
#include <iterator>
#include <random>

#include "device/state.h"
#include "device/validate_plan.h"
#include "exercise.h"

namespace onnxverify::test {
namespace {

using Words = std::vector<std::uint32_t>;

Words words_of(const std::uint8_t* data, std::size_t size) {
  Words words(size / sizeof(std::uint32_t));
  std::memcpy(words.data(), data, words.size() * sizeof(std::uint32_t));
  return words;
}

void repair(Words& plan) {
  auto& image = *reinterpret_cast<device::Image*>(plan.data());
  image.words = static_cast<std::uint32_t>(plan.size());
  if (image.plan_at <= image.words && device::is_safe(image.plan(), image.words - image.plan_at)) {
    image.places = device::places_for(image, image.plan());
  }
  seal(plan);
}

/// Changes a count, an offset or an index by as little as a check could be wrong by.
void nudge(Words& plan, std::minstd_rand& random) {
  const auto small_word = [&]() -> std::uint32_t& {
    std::size_t place = random() % plan.size();
    for (int tries = 0; tries < 16 && plan[place] >= 1U << 20U; ++tries) {
      place = random() % plan.size();
    }
    return plan[place];
  };
  std::uint32_t& word = small_word();
  const auto size = static_cast<std::uint32_t>(plan.size());
  const std::uint32_t choices[] = {0,        1,        word + 1, word - 1,  2 * word,
                                   word / 2, size - 1, ~0U,      1U << 31U, small_word()};
  word = choices[random() % std::size(choices)];
}

}  // namespace
}  // namespace onnxverify::test

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
  using namespace onnxverify::test;
  std::minstd_rand random(seed);
  if (size < sizeof(onnxverify::device::Image) || random() % 3 == 0) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  Words plan = words_of(data, size);
  nudge(plan, random);
  std::memcpy(data, plan.data(), plan.size() * sizeof(std::uint32_t));
  return size;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onnxverify::test;
  if (size >= sizeof(onnxverify::device::Image)) {
    Words plan = words_of(data, size);
    repair(plan);
    exercise(plan, {0.5F, 0.75F, -0.25F});
  }
  return 0;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
