// onnxverify eval MODEL INPUTS.csv
#include <fmt/format.h>

#include <cmath>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/join.h"
#include "cli/json.h"
#include "cli/settings.h"
#include "spec/table.h"

namespace onnxverify::cli {
namespace {

std::vector<float> read_row(const spec::Table& table, std::size_t row, std::size_t width) {
  std::vector<float> input;
  input.reserve(width);
  for (const spec::Exact& number : table.numbers(row * width, width)) {
    input.push_back(number.nearest_float());
    if (!std::isfinite(input.back())) {
      throw Error(fmt::format("{}: value {} of row {} (both from 0) is too large for float32",
                              table.name(), input.size() - 1, row));
    }
  }
  return input;
}

/// `model` is a Model or a Verifier.
template <class Runnable>
Exit print_rows(const Runnable& model, const Arguments& arguments) {
  const std::vector<Tensor> inputs = model.inputs();
  const std::size_t width = inputs.empty() ? 0 : inputs.back().offset + inputs.back().size;
  const std::shared_ptr<const spec::Table> table = spec::Table::read(arguments.text("INPUTS"));
  const std::size_t rows =
      table->rows_of(width, inputs.size() == 1 ? inputs[0].shape : graph::Shape());
  // Nothing is printed until every row has been read.
  std::string text;
  std::vector<Json> results;
  for (std::size_t row = 0; row < rows; ++row) {
    const std::vector<float> output =
        model.evaluate(read_row(*table, row, width), read_arithmetic(arguments));
    if (arguments.has("--json")) {
      results.emplace_back().floats("output", output);
    } else {
      text += join(output, ",", "{:.9g}") + "\n";
    }
  }
  print(arguments.has("--json")
            ? Json().text("verdict", "none").objects("rows", results).dump() + "\n"
            : text);
  return Exit::Verified;
}

Exit run_eval(const Arguments& arguments) {
  const Model model = Model::from_file(arguments.text("MODEL"));
  return arguments.has("--region")
             ? print_rows(Verifier(model, Region::from_file(arguments.text("--region"))), arguments)
             : print_rows(model, arguments);
}

}  // namespace

Command eval_command() {
  return {"eval",
          "Run a model in float32 on each row of a file",
          {model_parameter(),
           Parameter::positional("INPUTS", "A CSV or .npy file, one input a row"),
           {"--region", "The inputs are in this region's raw units", Parameter::Kind::Text, "FILE"},
           json_parameter(),
           arithmetic_parameter()},
          run_eval};
}

}  // namespace onnxverify::cli
