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

static_assert(std::endian::native == std::endian::little);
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

/// Leaves it the memory that it has.
void clear(LeafBlock& block) {
  block.leaves.clear();
  block.weights.clear();
  block.multipliers.clear();
  block.positions.codes.clear();
  block.positions.others.clear();
}

bool fits(const LeafBlock& block, std::size_t rows, std::size_t parameters) {
  std::size_t multipliers = 0;
  std::size_t others = 0;
  for (const Leaf& leaf : block.leaves) {
    multipliers += leaf.multipliers;
    others += leaf.others;
  }
  return block.weights.size() == block.leaves.size() * rows &&
         block.multipliers.size() == multipliers &&
         block.positions.codes.size() == block.leaves.size() * code_bytes(parameters) &&
         block.positions.others.size() == others;
}

}  // namespace

Positions Positions::pack(std::span<const float> values) {
  Positions packed;
  packed.append(values);
  return packed;
}

void Positions::append(std::span<const float> values) {
  while (!values.empty()) {
    const std::span<const float> some = take(values, std::min(values.size(), 2 * kCodesInWord));
    const std::size_t half = std::min(some.size(), kCodesInWord);
    const std::uint64_t pair =
        word_of(some.first(half)) | std::uint64_t{word_of(some.subspan(half))} << 32U;
    const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof pair>>(pair);
    codes.insert(codes.end(), bytes.data(), bytes.data() + code_bytes(some.size()));
    for (std::uint64_t rest = pair & pair >> 1U & kLowBits * 0x1'0000'0001U; rest != 0;
         rest &= rest - 1) {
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

std::size_t NeuronTree::add_leaf(std::uint32_t node, std::span<const float> weights,
                                 std::span<const Multiplier> multipliers,
                                 std::span<const float> positions) {
  constexpr std::size_t kBlockLeaves = 64;
  // The first block is filled again and again, and each copy of it takes only what it needs.
  if (blocks.empty()) {
    blocks.emplace_back();
  } else if (blocks.front().leaves.size() == kBlockLeaves) {
    blocks.push_back(blocks.front());
    clear(blocks.front());
  }
  LeafBlock& block = blocks.front();
  const std::size_t others_before = block.positions.others.size();
  block.weights.insert(block.weights.end(), weights.begin(), weights.end());
  block.multipliers.insert(block.multipliers.end(), multipliers.begin(), multipliers.end());
  block.positions.append(positions);
  const std::size_t others = block.positions.others.size() - others_before;
  block.leaves.push_back(
      {node, static_cast<std::uint32_t>(multipliers.size()), static_cast<std::uint32_t>(others)});
  return sizeof(Leaf) + weights.size_bytes() + multipliers.size_bytes() +
         code_bytes(positions.size()) + others * sizeof(float);
}

std::size_t NeuronTree::leaf_count() const {
  std::size_t count = 0;
  for (const LeafBlock& block : blocks) {
    count += block.leaves.size();
  }
  return count;
}

std::optional<std::vector<LeafView>> NeuronTree::view_leaves(std::size_t rows,
                                                             std::size_t parameters) const {
  std::vector<LeafView> views;
  views.reserve(leaf_count());
  for (const LeafBlock& block : blocks) {
    if (!fits(block, rows, parameters)) {
      return std::nullopt;
    }
    LeafView rest = {0, block.weights, block.multipliers, block.positions.view()};
    for (const Leaf& leaf : block.leaves) {
      views.push_back({leaf.node,
                       take(rest.weights, rows),
                       take(rest.multipliers, leaf.multipliers),
                       {take(rest.positions.codes, code_bytes(parameters)),
                        take(rest.positions.others, leaf.others)}});
    }
  }
  return views;
}

}  // namespace onnxverify::certificate
