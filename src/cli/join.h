#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

namespace onnxverify::cli {

/// Each item in `format`, with `separator` between them. GCC 12 warns falsely inside fmt::join.
template <class Items>
std::string join(const Items& items, std::string_view separator, std::string_view format = "{}") {
  std::string text;
  std::string_view gap;
  for (const auto& item : items) {
    text.append(gap).append(fmt::format(fmt::runtime(format), item));
    gap = separator;
  }
  return text;
}

}  // namespace onnxverify::cli
