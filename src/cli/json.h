// JSON objects for output. It keeps nlohmann-json, which is slow to compile, in one file.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/numbers.h"

namespace onnxverify::cli {

/// Fields keep the order in which they are set. A number that is not finite becomes null.
class Json {
 public:
  Json();
  Json(Json&& other) noexcept;
  Json& operator=(Json&& other) noexcept;
  ~Json();

  Json& text(const std::string& key, std::string_view value);
  Json& texts(const std::string& key, const std::vector<std::string>& values);
  Json& flag(const std::string& key, bool value);
  Json& count(const std::string& key, std::uint64_t value);
  Json& integers(const std::string& key, const std::vector<std::int64_t>& values);
  Json& number(const std::string& key, double value);
  /// Each reads back as the same float32, by way of a double or not.
  Json& floats(const std::string& key, std::span<const float> values);
  /// The decimal that is printed is itself a bound: it lies on the side `toward` of the value.
  Json& bound(const std::string& key, double value, Toward toward);
  Json& bounds(const std::string& key, std::span<const double> values, Toward toward);
  Json& object(const std::string& key, const Json& value);
  Json& objects(const std::string& key, const std::vector<Json>& values);

  /// One line, without its end. Bytes that are not UTF-8 become U+FFFD.
  [[nodiscard]] std::string dump() const;

 private:
  std::unique_ptr<nlohmann::ordered_json> value_;
};

}  // namespace onnxverify::cli
