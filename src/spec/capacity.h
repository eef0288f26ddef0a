// How much the readers take. Each limit is far above real use, and keeps a run under 2 GB.
#pragma once

#include <cstddef>

namespace onnxverify::spec {

/// Of a region, property or data file, once decompressed.
inline constexpr std::size_t kMaxFileBytes = std::size_t{1} << 28U;
/// Characters in one number, and the size of its exponent. Every double can be written in full.
inline constexpr int kMaxNumberLength = 1200;
/// Of a fraction that arithmetic on numbers leads to.
inline constexpr std::size_t kMaxNumberBits = std::size_t{1} << 14U;
inline constexpr int kMaxNesting = 200;
/// Of all inputs together, and of all outputs.
inline constexpr std::size_t kMaxElements = std::size_t{1} << 21U;
/// Comparisons and connectives as written.
inline constexpr std::size_t kMaxFormulaNodes = std::size_t{1} << 22U;
/// Variables in one comparison.
inline constexpr std::size_t kMaxTerms = std::size_t{1} << 21U;
/// Variables in all distinct comparisons.
inline constexpr std::size_t kMaxTotalTerms = std::size_t{1} << 23U;
/// After `and` has been multiplied out over `or`: disjuncts, and comparisons in all of them.
inline constexpr std::size_t kMaxDisjuncts = 1'000'000;
inline constexpr std::size_t kMaxLiterals = std::size_t{1} << 25U;
/// Distinct boxes times inputs.
inline constexpr std::size_t kMaxBoxElements = std::size_t{1} << 24U;
/// Steps of exact arithmetic to decide whether any input meets the linear constraints.
inline constexpr std::ptrdiff_t kMaxSimplexWork = std::ptrdiff_t{1} << 22U;
inline constexpr std::size_t kMaxNetworks = 64;
/// Of a CSV file.
inline constexpr std::size_t kMaxRows = std::size_t{1} << 24U;

}  // namespace onnxverify::spec
