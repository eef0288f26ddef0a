// The export folder: an image as constant data, the sources that read it, and their build files.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "export/compiled_image.h"

namespace onnxverify::exporter {

/// `sample` is a reading for the example. With `links_everything` the sources keep every primitive,
/// function and rung, for Plans that are loaded later. Throws Error if `folder` holds anything but
/// an earlier export.
void write_folder(const std::filesystem::path& folder, const CompiledImage& image,
                  std::span<const float> sample, bool links_everything, std::string_view version);

}  // namespace onnxverify::exporter
