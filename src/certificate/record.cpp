#include "certificate/record.h"

#include <array>
#include <utility>

namespace onnxverify::certificate {
namespace {

constexpr std::array<float, 3> kCoded = {0, 1, -1};
constexpr unsigned kOther = 3;

constexpr std::size_t code_bytes(std::size_t positions) {
  return (positions + 3) / 4;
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
  // Without branches, which these values would defeat.
  thread_local std::vector<float> uncoded;
  uncoded.resize(values.size());
  float* next = uncoded.data();
  const std::size_t before = codes.size();
  codes.resize(before + code_bytes(values.size()));
  std::uint8_t* run = codes.data() + before;
  unsigned recent = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float value = values[i];
    const unsigned code = kOther - 3 * static_cast<unsigned>(value == kCoded[0]) -
                          2 * static_cast<unsigned>(value == kCoded[1]) -
                          static_cast<unsigned>(value == kCoded[2]);
    recent = recent >> 2U | code << 6U;
    run[i / 4] = static_cast<std::uint8_t>(recent >> (6 - 2 * (i % 4)));
    *next = value;
    next += (code + 1) / 4;
  }
  others.insert(others.end(), uncoded.data(), next);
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
