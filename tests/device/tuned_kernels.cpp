// Firmware that compares each kernel of a device's table with the portable one, bit for bit. The
// products are of small whole numbers, so no sum rounds, fused or not.
#include "core/functions/floats.h"
#include "device/kernels.h"

namespace {

namespace core = onnxverify::core;
using std::uint32_t;

constexpr uint32_t kSide = 40;
constexpr uint32_t kLanes = 4;

uint32_t below(uint32_t limit) {
  static uint32_t state = 1;
  state = state * 1664525U + 1013904223U;
  return (state >> 8U) % limit;
}

float whole() {
  return static_cast<float>(below(31)) - 15;
}

float weights[kSide * kSide];
/// What the tuned and the portable kernel write, and all that they must leave alone.
float targets[2][kSide * kLanes];

const core::Kernels<float>& table(int which) {
  return which == 0 ? onnxverify::device::kernels() : core::portable_kernels<float>();
}

void fill_targets() {
  for (uint32_t i = 0; i < kSide * kLanes; ++i) {
    targets[0][i] = targets[1][i] = whole();
  }
}

bool targets_agree() {
  return __builtin_memcmp(targets[0], targets[1], sizeof targets[0]) == 0;
}

bool apply_agrees() {
  core::ApplyTerm<float> terms[kSide];
  for (auto& term : terms) {
    term = {below(kSide) * kSide, whole(), core::abs(whole()), core::abs(whole())};
  }
  const uint32_t sums = 1 + below(3);
  core::Apply<float> job = {terms, below(33), weights, 1 + below(kSide), below(2) == 0, {}, {}, {}};
  for (int which = 0; which < 2; ++which) {
    job.center = targets[which];
    job.spread = sums > 1 ? job.center + kSide : nullptr;
    job.magnitude = sums > 2 ? job.center + 2 * kSide : nullptr;
    table(which).apply(job);
  }
  return targets_agree();
}

bool combine_agrees() {
  core::CombineTerm terms[kSide];
  uint32_t columns[kSide];
  core::Combine<float> job{};
  job.target_stride = 1 + below(2);
  for (uint32_t i = 0; i < kSide; ++i) {
    terms[i] = {below(kSide), below(kSide)};
    if (i < kSide / job.target_stride && below(3) == 0) {
      columns[job.column_count++] = i;
    }
  }
  job.terms = terms;
  job.count = 1 + below(32);
  job.columns = columns;
  job.weights = job.source = weights;
  job.weight_stride = kSide;
  job.lanes = 1 + below(kLanes);
  job.accumulates = below(2) == 0;
  for (int which = 0; which < 2; ++which) {
    job.target = targets[which];
    table(which).combine(job);
  }
  return targets_agree();
}

/// Zeros, subnormals, the least normal number and ordinary ones; if not `finite`, the rest too.
float awkward(bool finite) {
  constexpr uint32_t kBits[] = {0,          0,          0,          1,          0x007FFFFF,
                                0x00800000, 0x3F800000, 0x7F7FFFFF, 0x7F800000, 0x7FC00000};
  return core::from_bits<float>(kBits[below(finite ? 8 : 10)] | below(2) << 31U);
}

bool comparisons_agree(bool finite) {
  float ends[2][kSide];
  for (uint32_t i = 0; i < kSide; ++i) {
    ends[0][i] = awkward(finite || i != 3);
    ends[1][i] = awkward(finite || i != 7);
  }
  const uint32_t size = 1 + below(kSide);
  uint32_t live[2][3] = {};
  for (int which = 0; which < 2; ++which) {
    targets[which][2 * kSide] = table(which).survey(ends[0], ends[1], size, live[which]);
    if (finite) {
      table(which).relu(ends[0], ends[1], size, targets[which], targets[which] + kSide, {});
    }
  }
  return targets_agree() && __builtin_memcmp(live[0], live[1], sizeof live[0]) == 0;
}

}  // namespace

int main() {
  for (float& weight : weights) {
    weight = whole();
  }
  for (int round = 0; round < 500; ++round) {
    fill_targets();
    const int failure = !apply_agrees()                      ? 1
                        : !combine_agrees()                  ? 2
                        : !comparisons_agree(round % 2 == 0) ? 3
                                                             : 0;
    if (failure != 0) {
      return failure;
    }
  }
  return 0;
}
