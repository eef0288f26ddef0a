// The region file: a box in the user's own units, and what must hold in it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "spec/box.h"
#include "spec/exact.h"
#include "spec/formula.h"
#include "spec/ports.h"
#include "spec/source.h"
#include "spec/table.h"

namespace onnxverify::spec {

/// A region file matched to a model's inputs. Vectors run over the joined inputs, and are empty if
/// the file has no such statement. Change the values freely: `cases` works out the box afresh.
struct Region {
  /// A `center` file with several rows and no `row N`. `center` holds the first.
  struct CenterRows {
    std::shared_ptr<const Table> table;
    std::size_t count = 0;
    /// The elements that a row covers.
    std::uint32_t offset = 0;
    std::uint32_t size = 0;
    const char* place = nullptr;
  };

  struct WrittenBox {
    std::vector<Exact> lower;
    std::vector<Exact> upper;
  };

  std::shared_ptr<const Source> source;
  std::vector<graph::Port> inputs;

  std::vector<std::optional<Exact>> center;
  std::vector<std::optional<Exact>> radius;
  std::optional<CenterRows> center_rows;
  /// From `lower`, `upper` and `in`. A finite end here replaces the one from centre and radius.
  Box corners;
  Box clip;
  /// The numbers behind those of their ends that are not doubles.
  WrittenBox written_corners;
  WrittenBox written_clip;
  /// From `normalize`: 0 and 1 for an input without it.
  std::vector<Exact> mean;
  std::vector<Exact> deviation;
  /// The last statement that bounds each element, or null.
  std::vector<const char*> places;

  /// Constraints between inputs.
  Formula formula;
  Formula::Id assumptions = 0;
  /// What follows each `prove`. It can be read only once the model's outputs are known.
  std::vector<std::string_view> claims;

  /// Each of these throws Error for a wrong count or a number that is not finite.
  void set_center(std::span<const double> values);
  void set_center_row(std::size_t row);
  /// One value, or one for each input.
  void set_radius(std::span<const double> values);
  void scale_radius(double multiple);
  void set_corners(std::span<const double> lower, std::span<const double> upper);

  /// The boxes, each with a clause for its constraints. There is one unless `assume` has an `or`.
  /// Throws Error if an input has no bounds or the region is empty.
  [[nodiscard]] std::vector<Case> cases() const;
  /// The point whose class `stable` means: the centre, or else the middle of `box`.
  [[nodiscard]] std::vector<float> central_point(const Case& box) const;
};

/// Files that it names are read relative to `folder`.
Region read_region(std::shared_ptr<const Source> source, const std::filesystem::path& folder,
                   Ports inputs);

}  // namespace onnxverify::spec
