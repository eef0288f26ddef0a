// The models of the tutorial and of these tests.
#pragma once

#include <filesystem>
#include <string>

#include "onnxverify/onnxverify.h"

namespace onnxverify::testing {

/// For a test that takes minutes under the sanitizers, and whose code smaller ones reach too.
#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif

inline std::string example_path(const std::string& name) {
  return (std::filesystem::path(ONNXVERIFY_SOURCE_ROOT) / "models" / name).string();
}

inline std::string test_model_path(const std::string& name) {
  return (std::filesystem::path(ONNXVERIFY_SOURCE_ROOT) / "tests/api/models" / name).string();
}

inline Model example(const std::string& name) {
  return Model::from_file(example_path(name + ".onnx"));
}

inline Region example_region(const std::string& name) {
  return Region::from_file(example_path(name + ".txt"));
}

inline Model test_model(const std::string& name) {
  return Model::from_file(test_model_path(name + ".onnx"));
}

inline Options using_method(Method method) {
  Options options;
  options.method = method;
  return options;
}

}  // namespace onnxverify::testing
