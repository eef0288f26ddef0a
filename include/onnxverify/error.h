#pragma once

#include <stdexcept>

namespace onnxverify {

/// Something is wrong with what the user supplied. `what()` names the file and the line or node.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace onnxverify
