// What the importer refuses to go beyond. docs/operators.md states each of these.
#pragma once

#include <cstddef>
#include <cstdint>

#include "onnxverify/error.h"

namespace onnxverify::import {

inline constexpr std::int64_t kOldestOpset = 7;
inline constexpr std::int64_t kNewestOpset = 25;

/// For the model once decompressed, and again for all its external data.
inline constexpr std::size_t kMaxFileBytes = std::size_t{512} << 20U;
inline constexpr std::int64_t kMaxTensorElements = std::int64_t{1} << 26U;
inline constexpr std::size_t kMaxRank = 16;
/// Four-byte words written for folded constants, index maps and weights, over the whole model.
inline constexpr std::size_t kMaxWorkWords = std::size_t{1} << 28U;
/// Elements of constants, counted again for each node that reads them.
inline constexpr std::size_t kMaxConstantReads = std::size_t{1} << 31U;
/// For ONNX nodes once functions are inlined, again for those of subgraphs, and for primitives.
inline constexpr std::size_t kMaxNodes = 1'000'000;
/// Branches taken and iterations of loops, over the whole model.
inline constexpr std::size_t kMaxSubgraphRuns = 100'000;
inline constexpr std::size_t kMaxFunctionDepth = 32;
inline constexpr std::size_t kMaxInlinedBytes = std::size_t{256} << 20U;

/// A limit on the whole model is passed, so there is no point in trying its other nodes.
class LimitError : public Error {
 public:
  using Error::Error;
};

}  // namespace onnxverify::import
