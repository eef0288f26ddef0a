#include "cli/settings.h"

#include <algorithm>

#include "cli/console.h"

namespace onnxverify::cli {
namespace {

using Kind = Parameter::Kind;

constexpr double kLongestTimeout = 1e9;
constexpr double kMostThreads = 1024;

Method read_method(const Arguments& arguments) {
  const std::string name = arguments.text("--method");
  if (name == "ibp") {
    return Method::Intervals;
  }
  if (name == "crown") {
    return Method::Crown;
  }
  if (name == "second-order") {
    return Method::SecondOrder;
  }
  return name == "alpha-crown" ? Method::AlphaCrown : Method::Auto;
}

}  // namespace

Parameter model_parameter() {
  return Parameter::positional("MODEL", "An ONNX file");
}

Parameter region_parameter() {
  return Parameter::positional("REGION", "A region file, or a VNN-LIB property");
}

Parameter json_parameter() {
  return {"--json", "Print JSON and nothing else", Kind::Flag};
}

Parameter arithmetic_parameter() {
  return {"--arithmetic",
          "Compute with the fastest kernels (default), or with the same bits everywhere",
          Kind::Choice, "native|ieee"};
}

std::vector<Parameter> with_search_parameters(std::vector<Parameter> own) {
  own.insert(
      own.end(),
      {{"--method", "Try everything until there is a verdict (default), or one method alone",
        Kind::Choice, "auto|ibp|crown|alpha-crown|second-order"},
       {"--semantics", "Cover every float32 execution too (default), or the real function alone",
        Kind::Choice, "float32|real"},
       arithmetic_parameter(),
       {"--timeout", "Give up after this long, loading included (default 60)", Kind::Positive,
        "SECONDS"},
       {"--threads", "Default: all cores", Kind::Count, "N"}});
  return own;
}

Options read_options(const Arguments& arguments) {
  Options options;
  options.method = read_method(arguments);
  options.semantics =
      arguments.text("--semantics") == "real" ? Semantics::Real : Semantics::Float32;
  options.arithmetic = read_arithmetic(arguments);
  options.timeout_seconds =
      std::min(arguments.number("--timeout").value_or(options.timeout_seconds), kLongestTimeout);
  options.threads =
      static_cast<unsigned>(std::min(arguments.number("--threads").value_or(0), kMostThreads));
  options.interrupt = catch_interrupt();
  options.on_progress = progress_line();
  return options;
}

Arithmetic read_arithmetic(const Arguments& arguments) {
  return arguments.text("--arithmetic") == "ieee" ? Arithmetic::Ieee : Arithmetic::Native;
}

Semantics read_semantics(const Arguments& arguments, const Region& region) {
  if (!arguments.has("--semantics")) {
    return region.semantics().value_or(Semantics::Float32);
  }
  return arguments.text("--semantics") == "real" ? Semantics::Real : Semantics::Float32;
}

std::string_view name_of(Semantics semantics) {
  return semantics == Semantics::Real ? "real" : "float32";
}

std::string_view name_of(Arithmetic arithmetic) {
  return arithmetic == Arithmetic::Ieee ? "ieee" : "native";
}

}  // namespace onnxverify::cli
