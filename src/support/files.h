#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace onnxverify {

/// The whole file, decompressed if it is gzip. Throws Error if it is missing, cut short, or longer
/// than `limit_bytes` once decompressed.
std::string read_file(const std::filesystem::path& path, std::size_t limit_bytes);

/// Writes the file whole or not at all. Throws Error.
void write_file(const std::filesystem::path& path, std::string_view content);

}  // namespace onnxverify
