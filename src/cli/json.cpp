#include "cli/json.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace onnxverify::cli {
namespace {

using Value = nlohmann::ordered_json;

/// A double prints as a decimal that rounds to it, so its neighbour's is on the right side.
Value printed_bound(double value, Toward toward) {
  if (!std::isfinite(value) || is_bound(Value(value).dump(), value, toward)) {
    return value == 0 ? 0.0 : value;
  }
  return std::nextafter(value, toward == Toward::Down ? -HUGE_VAL : HUGE_VAL);
}

}  // namespace

Json::Json() : value_(std::make_unique<Value>(Value::object())) {}
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::text(const std::string& key, std::string_view value) {
  (*value_)[key] = value;
  return *this;
}

Json& Json::texts(const std::string& key, const std::vector<std::string>& values) {
  (*value_)[key] = values;
  return *this;
}

Json& Json::flag(const std::string& key, bool value) {
  (*value_)[key] = value;
  return *this;
}

Json& Json::count(const std::string& key, std::uint64_t value) {
  (*value_)[key] = value;
  return *this;
}

Json& Json::integers(const std::string& key, const std::vector<std::int64_t>& values) {
  (*value_)[key] = values;
  return *this;
}

Json& Json::number(const std::string& key, double value) {
  (*value_)[key] = value;
  return *this;
}

Json& Json::floats(const std::string& key, std::span<const float> values) {
  (*value_)[key] = Value::array_t(values.begin(), values.end());
  return *this;
}

Json& Json::bound(const std::string& key, double value, Toward toward) {
  (*value_)[key] = printed_bound(value, toward);
  return *this;
}

Json& Json::bounds(const std::string& key, std::span<const double> values, Toward toward) {
  Value& array = (*value_)[key] = Value::array();
  for (const double value : values) {
    array.push_back(printed_bound(value, toward));
  }
  return *this;
}

Json& Json::object(const std::string& key, const Json& value) {
  (*value_)[key] = *value.value_;
  return *this;
}

Json& Json::objects(const std::string& key, const std::vector<Json>& values) {
  Value& array = (*value_)[key] = Value::array();
  for (const Json& value : values) {
    array.push_back(*value.value_);
  }
  return *this;
}

std::string Json::dump() const {
  return value_->dump(-1, ' ', false, Value::error_handler_t::replace);
}

}  // namespace onnxverify::cli
