// What a check keeps in the workspace between two steps. It holds no pointer, so a workspace has
// the same size on every machine.
#pragma once

#include <cstdint>

#include "device/image.h"

namespace onnxverify::device {

enum class Phase : std::uint8_t {
  Forward,  ///< `layer` is stepped next.
  Refine,   ///< `cursor` runs over the upper ends of `layer`, and then its lower ends.
  Rows,     ///< `cursor` runs over the rows.
};

struct alignas(ONNXVERIFY_WORKSPACE_ALIGNMENT) State {
  std::uint64_t work;
  /// `pause_tag` while a check can be resumed, and `proof_tag` while the box is one that was
  /// proved.
  std::uint32_t tag;
  std::uint32_t layer;
  std::uint32_t cursor;
  float largest;
  /// The input to halve next, and how much that promises.
  std::uint32_t split_input;
  float split_score;
  /// For each Contest, the Row of its winner.
  std::uint32_t winners[kMaxContests];
  Phase phase;
  std::uint8_t rung;
  std::uint8_t last_rung;
  std::uint8_t depth;
  /// The goal is the outputs' bounds, not the claims.
  bool bounds_outputs;
  /// An interval pass with relaxations has run to its end on this very box.
  bool has_first_bounds;
};

/// One halving of the box. The lower half goes first.
struct Split {
  std::uint32_t input : 31;
  std::uint32_t in_upper_half : 1;
  /// The end that the present half has lost.
  float outer_end;
};

/// Never 0, and particular to the image.
inline std::uint32_t pause_tag(const Image& image) {
  return image.checksum | 1U;
}

inline std::uint32_t proof_tag(const Image& image) {
  return pause_tag(image) ^ 2U;
}

/// The Places that the rest of an image calls for.
inline Places places_for(const Image& image, core::Plan plan) {
  const auto words = [](std::size_t bytes) { return static_cast<std::uint32_t>(bytes + 3) & ~3U; };
  Places places{};
  places.marks = words(sizeof(State) + image.split_depth * sizeof(Split));
  places.forward = places.marks + words(image.row_count);
  places.backward = places.forward + words(core::Forward<float>::bytes(plan));
  places.end = places.backward;
  if (core::kGoesBackward && image.last_rung != ONNXVERIFY_INTERVALS) {
    places.end += words(core::Backward<float>::bytes(plan, image.lanes));
  }
  return places;
}

}  // namespace onnxverify::device
