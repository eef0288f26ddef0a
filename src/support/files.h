#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace onnxverify {

/// The whole file, decompressed if it is gzip. Throws Error if it is missing, cut short, or longer
/// than `limit_bytes` once decompressed.
std::string read_file(const std::filesystem::path& path, std::size_t limit_bytes);

/// The same bytes, handed to `take` a piece at a time and not kept.
void stream_file(const std::filesystem::path& path, std::size_t limit_bytes,
                 const std::function<void(std::string_view)>& take);

/// Writes the file whole or not at all. Throws Error.
void write_file(const std::filesystem::path& path, std::string_view content);

using PutBytes = std::function<void(std::string_view)>;
/// The same for content that `produce` hands to its argument a piece at a time.
void write_file_in_pieces(const std::filesystem::path& path,
                          const std::function<void(const PutBytes&)>& produce);

}  // namespace onnxverify
