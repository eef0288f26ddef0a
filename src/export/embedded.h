// The files that every export folder has. embed.py compiles them into the executable.
#pragma once

#include <span>
#include <string_view>

namespace onnxverify::exporter {

struct EmbeddedFile {
  /// Within the export folder.
  std::string_view path;
  std::string_view content;
};

std::span<const EmbeddedFile> embedded_files();

}  // namespace onnxverify::exporter
