// What a device is given: a core Plan, with a region's radius, limits and claims, as one run of
// little-endian words under one checksum. An `*_at` field counts words from the start of the image.
#pragma once

#include <cstdint>

#include "core/refine.h"
#include "onnxverify/device.h"

namespace onnxverify::device {

inline constexpr std::uint32_t kImageMagic = 0x44564E4FU;  // "ONVD"
/// Changes with the records here, and with the core's.
inline constexpr std::uint32_t kImageVersion = (1U << 16U) + core::kPlanVersion;

inline constexpr std::uint32_t kMaxLanes = core::kDeviceLanes;
inline constexpr std::uint32_t kMaxContests = 4;
inline constexpr std::uint32_t kMaxSplitDepth = 64;

/// The highest rung in this build.
inline constexpr std::uint32_t kLastLinkedRung =
    core::kGoesBackward ? ONNXVERIFY_SPLIT : ONNXVERIFY_INTERVALS;

/// How one input's range follows from its reading. An end that the region fixes has an infinite
/// radius, so its limit stands.
struct Reach {
  float below;
  float above;
  float lowest;
  float highest;
};

/// An inequality of the unsafe set. It is excluded wherever its terms total at least `threshold`.
struct Row {
  std::uint32_t terms_at;
  std::uint32_t term_count;
  /// Zero or normal, so that flush-to-zero leaves it alone.
  float threshold;
  /// If not 0, it is a class of the Contest before this place.
  std::uint32_t contest;
};

/// `argmax stable` or `argmin stable`. Each class has a Row with one term, its own score as a
/// rival. The winner's term is taken off each of them at run time.
struct Contest {
  std::uint32_t first_row;
  std::uint32_t classes;
  std::uint32_t first_output;
  /// 1 for argmax and -1 for argmin.
  float sign;
};

/// Where the parts of the workspace begin, in bytes. The ladder's State and its Splits are first.
struct Places {
  std::uint32_t marks;
  std::uint32_t forward;
  std::uint32_t backward;
  std::uint32_t end;
};

struct Image {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint32_t checksum;  ///< `core::plan_checksum` of every later word.
  std::uint32_t words;
  /// What it needs of ONNXVERIFY_PRIMITIVES and ONNXVERIFY_FUNCTIONS.
  std::uint32_t primitives;
  std::uint32_t functions;
  std::uint32_t last_rung;
  std::uint32_t lanes;
  std::uint32_t split_depth;
  Places places;
  std::uint32_t plan_at;
  /// For each layer, the work of one row through it and all the layers before.
  std::uint32_t work_at;
  std::uint32_t reaches_at;
  /// 1 if each input has its own Reach, and 0 if they share one.
  std::uint32_t reach_stride;
  std::uint16_t has_claims;
  std::uint16_t claims_read_input;
  std::uint32_t rows_at;
  std::uint32_t row_count;
  /// Each clause is a count and that many rows. It is safe once one of them is excluded.
  std::uint32_t clauses_at;
  std::uint32_t clause_words;
  std::uint32_t contests_at;
  std::uint32_t contest_count;

  template <class Record>
  [[nodiscard]] const Record* at(std::uint32_t word) const {
    return reinterpret_cast<const Record*>(reinterpret_cast<const std::uint32_t*>(this) + word);
  }
  [[nodiscard]] core::Plan plan() const { return core::Plan(at<std::uint32_t>(plan_at)); }
};

inline const Image& image_at(const void* words) {
  return *static_cast<const Image*>(words);
}

/// Checks what both ways of opening a Plan check. No more than `bytes` are read.
onnxverify_status check_image(const void* words, std::size_t bytes);

/// Fills in a checker for a sound image, if the workspace will do.
onnxverify_status attach(onnxverify_checker* checker, const void* words, void* workspace,
                         std::size_t workspace_bytes);

}  // namespace onnxverify::device
