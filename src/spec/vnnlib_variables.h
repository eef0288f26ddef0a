// The declarations of a VNN-LIB file, and the names that they bring into scope.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "spec/vnnlib.h"
#include "spec/vnnlib_lexer.h"

namespace onnxverify::spec {

/// Each function that reads starts after the command's name and stops before its closing bracket.
class VnnlibVariables {
 public:
  /// An element among all declared inputs, or all declared outputs.
  struct Element {
    Term::Side side;
    std::uint32_t index;
  };

  explicit VnnlibVariables(VnnlibLexer& lexer) : lexer_(lexer), source_(lexer.source()) {}

  void read_version();
  /// 1.0: `X_0 Real`, or `X_0 () Real` from a declare-fun.
  void read_scalar();
  /// 2.0: a declare-network.
  void read_network();
  /// A use of a variable, with its indices.
  Element read_element();

  [[nodiscard]] std::string input_name(std::uint32_t index) const;
  /// Checks that the declarations are complete, and returns a file that has only them.
  [[nodiscard]] Vnnlib declarations() const;

 private:
  struct Tensor {
    Term::Side side;
    graph::Port port;
  };

  std::string_view read_new_name();
  void read_network_part(NetworkDeclaration& network);
  std::string read_equivalent();
  Variable read_variable();
  graph::ElementType read_type();
  std::vector<std::uint32_t> read_indices();
  void place(std::vector<Variable>& variables, Term::Side side);
  Element read_tensor_element(std::string_view name);

  VnnlibLexer& lexer_;
  const Source& source_;
  /// 1.0: which of X_i and of Y_i are declared.
  std::array<std::vector<bool>, 2> scalars_;
  std::vector<NetworkDeclaration> networks_;
  std::unordered_map<std::string, Tensor> tensors_;
  std::array<std::uint32_t, 2> tensor_elements_{};
  std::optional<Semantics> semantics_;
};

}  // namespace onnxverify::spec
