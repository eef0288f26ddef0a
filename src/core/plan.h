// The Plan: a network as flat, little-endian, position-independent 32-bit words, read in place.
//
// A Header, then one Layer for each tensor, then parameters and constants. An `*_at` field counts
// words from the start of the Plan, and 0 there means "none". Workspace offsets count elements.
#pragma once

#include <cstdint>

#include "core/activation.h"
#include "core/geometry.h"

namespace onnxverify::core {

inline constexpr std::uint32_t kPlanMagic = 0x50564E4FU;  // "ONVP"
inline constexpr std::uint32_t kPlanVersion = 1;

/// In an index map: no element here.
inline constexpr std::uint32_t kNoElement = 0xFFFFFFFFU;

/// Stored in Plans: append only.
enum class Primitive : std::uint8_t {
  Input,
  Constant,
  Linear,
  LinearInt8,
  ScaleShift,
  Add,
  Concat,
  Sum,  ///< Of width 1, a Gather.
  Max,
  ArgMax,
  Activation,
  Product,
  Softmax,
  Normalize,
  Count,
};

constexpr bool is_linked(Primitive primitive) {
  return ((ONNXVERIFY_PRIMITIVES >> static_cast<unsigned>(primitive)) & 1U) != 0;
}

/// Further bits of ONNXVERIFY_PRIMITIVES, for code that a chain of dense layers does without.
enum class Feature : std::uint8_t {
  Convolution = 30,  ///< A Linear layer that is not `Geometry::is_dense`.
  Scatter = 31,      ///< A backward step that moves coefficients to another tile one by one.
};

constexpr bool is_linked(Feature feature) {
  return ((ONNXVERIFY_PRIMITIVES >> static_cast<unsigned>(feature)) & 1U) != 0;
}

/// What the workspace is laid out for.
enum class Layout : std::uint32_t {
  Host,           ///< Every bound and relaxation is kept, for speed and for search.
  Compact,        ///< CROWN in the least memory. Whole-number weights stay int8.
  IntervalsOnly,  ///< As Compact, with no room for a backward pass.
};

struct Header {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint32_t checksum;  ///< `plan_checksum` of every later word.
  std::uint32_t words;
  Layout layout;
  std::uint32_t layers;
  std::uint32_t chunk;         ///< Products that a kernel sums before it adds them to a total.
  std::uint32_t values;        ///< Scalars for bounds and relaxations.
  std::uint32_t bit_words;     ///< Words for one bit a neuron.
  std::uint32_t tile_neurons;  ///< Neurons whose coefficients a backward pass holds at once.
  std::uint32_t columns;       ///< The most columns in one product of a backward pass.
};

/// What an execution may do to a layer, given the chain of affine steps that it stands in.
struct Rounding {
  /// Terms in its own sum. For a layer that adds to an earlier sum, the terms of that sum.
  std::uint32_t terms;
  /// Roundings that each term can meet besides the sum's own, over every way to fold the chain.
  std::uint32_t roundings;
  /// Those of them that the Plan's stored constants have already met, which real arithmetic owes
  /// too.
  std::uint32_t stored;
  /// Up to this input magnitude, no placement of the chain's scales overflows.
  float input_limit;
  /// Times the largest magnitude in the network, this covers underflow in every placement.
  float underflow;
};

struct Layer {
  enum Flag : std::uint8_t {
    kBox = 1,      ///< Made of inputs one to one, so substituting further gains nothing.
    kRefined = 2,  ///< A relaxation depends on its bounds, and CROWN can tighten them.
    kSelects = 4,  ///< Each neuron is 0 or a neuron of its one input.
  };

  Primitive primitive;
  std::uint8_t flags;
  std::uint16_t reserved;
  std::uint32_t size;
  std::uint32_t input_count;
  std::uint32_t inputs_at;
  std::uint32_t parameters_at;
  /// If only one Activation needs its bounds, that layer; otherwise 0.
  std::uint32_t activation;
  /// The most additions that a backward pass makes to one of its coefficients.
  std::uint32_t merges;
  std::uint32_t bounds;      ///< `size` lower bounds, then `size` upper bounds.
  std::uint32_t relaxation;  ///< `relaxation_size` scalars.
  std::uint32_t bits;
  std::uint32_t tile;
  Rounding rounding;

  [[nodiscard]] bool has(Flag flag) const { return (flags & flag) != 0; }
};

struct ConstantParameters {
  std::uint32_t values_at;
  std::uint32_t radius_at;
};

/// y[j] = scale[j % period] * x[j] + shift[j % period]; a Linear layer has no scale.
struct AffineParameters {
  std::uint32_t period;
  std::uint32_t scale_at;
  std::uint32_t shift_at;
  /// At least the total magnitude of the constant terms in the unfused chain.
  std::uint32_t shift_magnitude_at;
};

struct LinearParameters {
  Geometry geometry;
  std::uint32_t weights_at;  ///< [tap y][tap x][input in group][output], float or int8.
  AffineParameters bias;     ///< Its period is a whole number of positions.
  /// Not 0 if a shift stands before it: folded, that makes a term of an input that is zero.
  std::uint32_t counts_zeros;
  /// Terms that an Add after it may join to each of its sums.
  std::uint32_t joined_terms;
};

struct AddParameters {
  std::uint32_t subtract;
  /// Terms of the sum that made the second input; Rounding::terms is for the first.
  std::uint32_t second_terms;
};

/// Sum and Max: output j is made of the inputs index[j * width + k]. ArgMax: the labels of a group.
struct GroupParameters {
  std::uint32_t width;
  std::uint32_t table_at;
  /// For a Sum: what a shift folded through it adds to the magnitude of each term.
  float hidden_shift;
  /// For a Max that no backward pass goes through: not 0 if each group has the member 0 too. It is
  /// then a ReLU and a Max in one.
  std::uint32_t rectifies;
};

struct ProductParameters {
  ProductShape shape;
  /// Not 0 if the first input is a Softmax of width `depth`.
  std::uint32_t averages;
  /// The most that the magnitudes of one sum's terms may total.
  float sum_limit;
  /// What a shift folded through it adds to the magnitude of the first factor, and of the second.
  float hidden_shift[2];
};

struct MaskEntry {
  enum class Kind : std::uint32_t { Adds, Replaces, Blocks };
  Kind kind;
  float offset;  ///< Infinite where finite penalties overflow together.
};

struct SoftmaxParameters {
  std::uint32_t width;
  std::uint32_t logarithm;
  std::uint32_t guards_empty_rows;
  std::uint32_t spelled_out;
  std::uint32_t mask_period;
  std::uint32_t mask_at;
};

struct NormalizeParameters {
  std::uint32_t width;
  std::uint32_t centers;
  float epsilon;
};

/// A view of Plan words that someone else owns, and has made or validated.
class Plan {
 public:
  explicit Plan(const std::uint32_t* words) : words_(words) {}

  template <class Record>
  [[nodiscard]] const Record* at(std::uint32_t word) const {
    return reinterpret_cast<const Record*>(words_ + word);
  }
  template <class Record>
  [[nodiscard]] const Record* optional_at(std::uint32_t word) const {
    return word == 0 ? nullptr : at<Record>(word);
  }
  template <class Parameters>
  [[nodiscard]] const Parameters& parameters(const Layer& layer) const {
    return *at<Parameters>(layer.parameters_at);
  }

  [[nodiscard]] const Header& header() const { return *at<Header>(0); }
  [[nodiscard]] std::uint32_t layer_count() const { return header().layers; }
  [[nodiscard]] bool is_for_host() const { return !kOnDevice && header().layout == Layout::Host; }
  /// Layer 0 is the input, and the last is the output.
  [[nodiscard]] const Layer& layer(std::uint32_t index) const {
    return at<Layer>(sizeof(Header) / sizeof(std::uint32_t))[index];
  }
  [[nodiscard]] std::uint32_t output_index() const { return layer_count() - 1; }
  [[nodiscard]] const Layer& output() const { return layer(output_index()); }
  [[nodiscard]] std::uint32_t input_index(const Layer& of, std::uint32_t place = 0) const {
    return words_[of.inputs_at + place];
  }
  [[nodiscard]] const Layer& input(const Layer& of, std::uint32_t place = 0) const {
    return layer(input_index(of, place));
  }

 private:
  const std::uint32_t* words_;
};

/// FNV-1a over words: any one damaged word changes it.
inline std::uint32_t plan_checksum(const std::uint32_t* words, std::uint32_t count) {
  constexpr std::uint32_t kFirstCovered = 3;
  std::uint32_t hash = 2166136261U;
  for (std::uint32_t i = kFirstCovered; i < count; ++i) {
    hash = (hash ^ words[i]) * 16777619U;
    hash ^= hash >> 15U;
  }
  return hash;
}

/// The scalars that a layer keeps for the backward pass. Its parameters must be readable.
std::uint64_t relaxation_size(Plan plan, const Layer& layer);

}  // namespace onnxverify::core
