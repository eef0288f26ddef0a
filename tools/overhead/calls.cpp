// Prints the least time of one call on a loaded model, in microseconds. calls.py runs it.
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "onnxverify/onnxverify.h"

int main(int argc, char** argv) {
  using namespace onnxverify;
  if (argc != 2) {
    return 2;
  }
  constexpr int kCalls = 100;
  constexpr int kRounds = 200;
  const Model model = Model::from_file(argv[1]);
  const std::vector<double> reading = {0.5, 0.8};
  const std::vector<double> noise = {0.1};
  std::chrono::duration<double, std::micro> least = std::chrono::hours(1);
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) {
      verify(model, Region::around(reading, noise, "prove y[0] <= 2.3"));
    }
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  fmt::print("{}\n", least.count() / kCalls);
}
