#include <utility>

#include "api/loaded_region.h"
#include "onnxverify/onnxverify.h"

namespace onnxverify {
namespace {

using api::LoadedRegion;

LoadedRegion read_either_format(spec::Source source, std::filesystem::path folder) {
  LoadedRegion loaded;
  loaded.source = std::make_shared<const spec::Source>(std::move(source));
  loaded.folder = std::move(folder);
  const std::string& name = loaded.source->name();
  if (name.ends_with(".vnnlib") || name.ends_with(".vnnlib.gz") ||
      spec::looks_like_vnnlib(loaded.source->text())) {
    loaded.vnnlib = std::make_shared<const spec::Vnnlib>(spec::read_vnnlib(*loaded.source));
  }
  return loaded;
}

LoadedRegion with_arrays(LoadedRegion::Arrays arrays, std::span<const double> first,
                         std::span<const double> second, std::string statements) {
  LoadedRegion loaded;
  loaded.source = std::make_shared<const spec::Source>(std::move(statements), "region");
  loaded.arrays = arrays;
  loaded.first.assign(first.begin(), first.end());
  loaded.second.assign(second.begin(), second.end());
  return loaded;
}

}  // namespace

Region::Region(LoadedRegion loaded)
    : loaded_(std::make_shared<const LoadedRegion>(std::move(loaded))) {}

Region Region::from_file(const std::filesystem::path& path) {
  return Region(read_either_format(spec::Source::from_file(path), path.parent_path()));
}

Region Region::from_text(std::string text, std::string name, std::filesystem::path folder) {
  return Region(read_either_format({std::move(text), std::move(name)}, std::move(folder)));
}

Region Region::between(std::span<const double> lower, std::span<const double> upper,
                       std::string statements) {
  return Region(with_arrays(LoadedRegion::Arrays::Corners, lower, upper, std::move(statements)));
}

Region Region::around(std::span<const double> center, std::span<const double> radius,
                      std::string statements) {
  return Region(
      with_arrays(LoadedRegion::Arrays::CenterAndRadius, center, radius, std::move(statements)));
}

std::optional<Semantics> Region::semantics() const {
  return loaded_->vnnlib ? loaded_->vnnlib->semantics : std::nullopt;
}

}  // namespace onnxverify
