#include "support/files.h"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>
#include <utility>
#include <vector>

#include "onnxverify/error.h"

namespace onnxverify {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kFirstRead = std::size_t{1} << 16U;
constexpr std::size_t kLongestRead = std::size_t{1} << 26U;
constexpr std::size_t kWriteBuffer = std::size_t{1} << 16U;

[[noreturn]] void fail(std::string_view action, const fs::path& path, std::string_view cause) {
  throw Error(fmt::format("cannot {} {}: {}", action, path.string(), cause));
}

std::string system_cause() {
  return std::generic_category().message(errno);
}

[[noreturn]] void fail_too_long(const fs::path& path, std::size_t limit_bytes) {
  fail("read", path,
       fmt::format("it holds more than the limit of {:g} MiB",
                   static_cast<double>(limit_bytes) / (1U << 20U)));
}

using GzipFile = std::unique_ptr<gzFile_s, decltype(&gzclose)>;

/// zlib passes a file that is not gzip through unchanged.
GzipFile open_to_read(const fs::path& path) {
  GzipFile file(gzopen(path.c_str(), "rb"), &gzclose);
  if (!file) {
    fail("read", path, system_cause());
  }
  return file;
}

/// Fills `buffer` as far as the file goes, and returns how far that is.
std::size_t read_into(gzFile file, const fs::path& path, char* buffer, std::size_t size) {
  const std::size_t count = gzfread(buffer, 1, size, file);
  int status = Z_OK;
  gzerror(file, &status);
  if (status == Z_ERRNO) {
    fail("read", path, system_cause());
  }
  if (status != Z_OK) {
    fail("read", path,
         status == Z_BUF_ERROR ? "the gzip data is cut short" : "the gzip data is damaged");
  }
  return count;
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

void write_bytes(const fs::path& file_path, const fs::path& shown_path,
                 const std::function<void(const PutBytes&)>& produce) {
  const auto require = [&](bool succeeded) {
    if (!succeeded) {
      fail("write", shown_path, system_cause());
    }
  };
  // With the usual 4 KB, a content of many small pieces would take a system call for each few.
  const auto buffer = std::make_unique_for_overwrite<std::array<char, kWriteBuffer>>();
  std::unique_ptr<std::FILE, CloseFile> file(std::fopen(file_path.c_str(), "wb"));
  require(file != nullptr && std::setvbuf(file.get(), buffer->data(), _IOFBF, buffer->size()) == 0);
  produce([&](std::string_view piece) {
    require(piece.empty() || std::fwrite(piece.data(), piece.size(), 1, file.get()) == 1);
  });
  require(std::fclose(file.release()) == 0);
}

}  // namespace

std::string read_file(const fs::path& path, std::size_t limit_bytes) {
  const GzipFile file = open_to_read(path);
  std::error_code not_regular;
  const std::size_t stored = fs::file_size(path, not_regular);
  if (!not_regular && stored > limit_bytes) {
    fail_too_long(path, limit_bytes);
  }

  // Pieces are joined at the end, so that a file past the limit costs the limit and no more.
  std::vector<std::string> pieces;
  std::size_t total = 0;
  std::size_t wanted = not_regular ? kFirstRead : stored + 1;
  for (bool more = true; more; wanted = std::clamp(total, kFirstRead, kLongestRead)) {
    std::string& piece = pieces.emplace_back(wanted, '\0');
    piece.resize(read_into(file.get(), path, piece.data(), wanted));
    more = piece.size() == wanted;
    total += piece.size();
    if (total > limit_bytes) {
      fail_too_long(path, limit_bytes);
    }
  }
  std::string content = std::move(pieces.front());
  content.reserve(total);
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    content += std::exchange(pieces[i], {});
  }
  return content;
}

void stream_file(const fs::path& path, std::size_t limit_bytes,
                 const std::function<void(std::string_view)>& take) {
  const GzipFile file = open_to_read(path);
  std::string piece(kFirstRead, '\0');
  std::size_t total = 0;
  while (const std::size_t count = read_into(file.get(), path, piece.data(), piece.size())) {
    total += count;
    if (total > limit_bytes) {
      fail_too_long(path, limit_bytes);
    }
    take({piece.data(), count});
  }
}

void write_file(const fs::path& path, std::string_view content) {
  write_file_in_pieces(path, [&](const PutBytes& put) { put(content); });
}

void write_file_in_pieces(const fs::path& path,
                          const std::function<void(const PutBytes&)>& produce) {
  std::error_code error;
  if (fs::is_other(fs::status(path, error))) {
    write_bytes(path, path, produce);  // A pipe or a device must not be replaced.
    return;
  }
  static std::atomic<unsigned> serial = 0;
  fs::path partial = path;
  partial += fmt::format(".{}-{}.partial", getpid(), serial++);
  try {
    write_bytes(partial, path, produce);
    fs::rename(partial, path, error);
    if (error) {
      fail("write", path, error.message());
    }
  } catch (...) {
    fs::remove(partial, error);
    throw;
  }
}

}  // namespace onnxverify
