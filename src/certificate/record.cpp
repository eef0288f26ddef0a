#include "certificate/record.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

namespace onnxverify::certificate {
namespace {

constexpr std::array<float, 3> kCoded = {0, 1, -1};
constexpr unsigned kOther = 3;

constexpr std::size_t code_bytes(std::size_t positions) {
  return (positions + 3) / 4;
}

constexpr std::size_t kCodesInWord = 16;
constexpr std::uint32_t kLowBits = 0x5555'5555;

/// The codes of up to kCodesInWord values. With masks in place of shifts and branches, any
/// processor's vectors can do it.
std::uint32_t word_of(std::span<const float> values) {
  static constexpr std::array<std::uint32_t, kCodesInWord> kFields = [] {
    std::array<std::uint32_t, kCodesInWord> fields{};
    for (std::size_t i = 0; i < kCodesInWord; ++i) {
      fields[i] = kOther << (2 * i);
    }
    return fields;
  }();
  std::uint32_t word = 0;
#pragma omp simd reduction(| : word)
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::uint32_t cleared = (values[i] == kCoded[0] ? ~0U : 0) |
                                  (values[i] == kCoded[1] ? ~kLowBits : 0) |
                                  (values[i] == kCoded[2] ? kLowBits : 0);
    word |= kFields[i] & ~cleared;
  }
  return word;
}

/// Takes `count` items off the front of `rest`.
template <class Item>
std::span<const Item> take(std::span<const Item>& rest, std::size_t count) {
  return std::exchange(rest, rest.subspan(count)).first(count);
}

}  // namespace

Positions Positions::pack(std::span<const float> values) {
  Positions packed;
  packed.append(values);
  return packed;
}

void Positions::append(std::span<const float> values) {
  while (!values.empty()) {
    const std::span<const float> some = take(values, std::min(values.size(), kCodesInWord));
    const std::uint32_t word = word_of(some);
    for (std::size_t byte = 0; byte < code_bytes(some.size()); ++byte) {
      codes.push_back(static_cast<std::uint8_t>(word >> (8 * byte)));
    }
    for (std::uint32_t rest = word & word >> 1U & kLowBits; rest != 0; rest &= rest - 1) {
      others.push_back(some[std::countr_zero(rest) / 2]);
    }
  }
}

std::optional<std::vector<float>> PositionsView::unpack(std::size_t count) const {
  if (codes.size() != code_bytes(count)) {
    return std::nullopt;
  }
  std::vector<float> values(count);
  std::size_t used = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const unsigned code = (unsigned{codes[i / 4]} >> (2 * (i % 4))) & 3U;
    if (code == kOther && used == others.size()) {
      return std::nullopt;
    }
    values[i] = code == kOther ? others[used++] : kCoded[code];
  }
  return used == others.size() ? std::optional(std::move(values)) : std::nullopt;
}

void NeuronTree::add_leaf(std::uint32_t node, std::span<const float> its_weights,
                          std::span<const Multiplier> its_multipliers,
                          std::span<const float> its_positions) {
  const std::size_t others_before = positions.others.size();
  weights.insert(weights.end(), its_weights.begin(), its_weights.end());
  multipliers.insert(multipliers.end(), its_multipliers.begin(), its_multipliers.end());
  positions.append(its_positions);
  leaves.push_back({node, static_cast<std::uint32_t>(its_multipliers.size()),
                    static_cast<std::uint32_t>(positions.others.size() - others_before)});
}

std::optional<std::vector<LeafView>> NeuronTree::view_leaves(std::size_t rows,
                                                             std::size_t parameters) const {
  std::size_t all_multipliers = 0;
  std::size_t all_others = 0;
  for (const Leaf& leaf : leaves) {
    all_multipliers += leaf.multipliers;
    all_others += leaf.others;
  }
  if (weights.size() != leaves.size() * rows || multipliers.size() != all_multipliers ||
      positions.codes.size() != leaves.size() * code_bytes(parameters) ||
      positions.others.size() != all_others) {
    return std::nullopt;
  }
  std::vector<LeafView> views;
  views.reserve(leaves.size());
  LeafView rest = {0, weights, multipliers, positions.view()};
  for (const Leaf& leaf : leaves) {
    views.push_back({leaf.node,
                     take(rest.weights, rows),
                     take(rest.multipliers, leaf.multipliers),
                     {take(rest.positions.codes, code_bytes(parameters)),
                      take(rest.positions.others, leaf.others)}});
  }
  return views;
}

}  // namespace onnxverify::certificate
