// Sets of neurons, one bit each.
#pragma once

#include <cstdint>

namespace onnxverify::core {

inline constexpr std::uint32_t kWordBits = 32;

constexpr std::uint32_t words_for(std::uint32_t bits) {
  return (bits + kWordBits - 1) / kWordBits;
}

inline bool test_bit(const std::uint32_t* bits, std::uint32_t index) {
  return ((bits[index / kWordBits] >> (index % kWordBits)) & 1U) != 0;
}

inline void set_bit(std::uint32_t* bits, std::uint32_t index) {
  bits[index / kWordBits] |= 1U << (index % kWordBits);
}

/// For a word that is not 0.
inline std::uint32_t lowest_bit(std::uint32_t word) {
  return static_cast<std::uint32_t>(__builtin_ctz(word));
}

/// The part of one word that lies in [first, last), which overlaps it.
inline std::uint32_t word_within(const std::uint32_t* bits, std::uint32_t word, std::uint32_t first,
                                 std::uint32_t last) {
  const std::uint32_t base = word * kWordBits;
  std::uint32_t kept = bits[word];
  if (first > base) {
    kept &= ~0U << (first - base);
  }
  if (last - base < kWordBits) {
    kept &= (1U << (last - base)) - 1;
  }
  return kept;
}

/// The `count` bits from `first` on, for a count from 1 to kWordBits.
inline std::uint32_t bits_from(const std::uint32_t* bits, std::uint32_t first,
                               std::uint32_t count) {
  const std::uint64_t both =
      bits[first / kWordBits] | std::uint64_t{bits[(first + count - 1) / kWordBits]} << kWordBits;
  return static_cast<std::uint32_t>(both >> (first % kWordBits)) & (~0U >> (kWordBits - count));
}

/// Adds `members` to those `count` bits.
inline void set_bits_from(std::uint32_t* bits, std::uint32_t first, std::uint32_t count,
                          std::uint32_t members) {
  const std::uint64_t both = std::uint64_t{members} << (first % kWordBits);
  bits[first / kWordBits] |= static_cast<std::uint32_t>(both);
  bits[(first + count - 1) / kWordBits] |= static_cast<std::uint32_t>(both >> kWordBits);
}

/// Calls `visit` with each member in [first, last), in order.
template <class Visit>
void for_each_bit(const std::uint32_t* bits, std::uint32_t first, std::uint32_t last, Visit visit) {
  for (std::uint32_t word = first / kWordBits; word * kWordBits < last; ++word) {
    for (std::uint32_t rest = word_within(bits, word, first, last); rest != 0; rest &= rest - 1) {
      visit(word * kWordBits + lowest_bit(rest));
    }
  }
}

/// The first member in [first, last), or `last`.
inline std::uint32_t next_bit(const std::uint32_t* bits, std::uint32_t first, std::uint32_t last) {
  for (std::uint32_t word = first / kWordBits; word * kWordBits < last; ++word) {
    if (const std::uint32_t rest = word_within(bits, word, first, last); rest != 0) {
      return word * kWordBits + lowest_bit(rest);
    }
  }
  return last;
}

}  // namespace onnxverify::core
