#include "cli/command.h"

namespace onnxverify::cli {

std::vector<Command> all_commands() {
  return {
      main_command(),      //
      eval_command(),      //
      inspect_command(),   //
      batch_command(),     //
      radius_command(),    //
      masks_command(),     //
      budget_command(),    //
      check_command(),     //
      export_command(),    //
      verify_command(),    //
      supports_command(),  //
      compete_command(),   //
  };
}

}  // namespace onnxverify::cli
