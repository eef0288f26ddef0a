/* Firmware that loads a Plan into exactly the workspace that it asks for, and serves requests. */
#include "board.h"
#include "request.h"

enum { kNoSession = 1, kNoRoom, kShortWorkspaceTaken, kNotLoaded, kWroteOutside };
enum { kGuardWords = 16, kGuard = 0x6B6B6B6B };

static Request request;
static Response response;

int main(void) {
  Session session;
  onnxverify_checker checker;
  if (!board_read(&session, sizeof session)) {
    return kNoSession;
  }
  const size_t bytes = onnxverify_workspace_size(board_free_flash, session.plan_bytes);
  uint32_t* const guard = board_free_ram + bytes / sizeof(uint32_t);
  if (guard + kGuardWords > board_free_ram_end) {
    return kNoRoom;
  }
  /* NaN, in case anything is read before it is written. */
  __builtin_memset(board_free_ram, 0xFF, bytes);
  __builtin_memset(guard, kGuard & 0xFF, kGuardWords * sizeof(uint32_t));
  if (onnxverify_load(&checker, board_free_flash, session.plan_bytes, board_free_ram, bytes - 1) !=
      ONNXVERIFY_BAD_WORKSPACE) {
    return kShortWorkspaceTaken;
  }
  if (onnxverify_load(&checker, board_free_flash, session.plan_bytes, board_free_ram, bytes) !=
      ONNXVERIFY_OK) {
    return kNotLoaded;
  }
  board_set_float_mode(session.float_mode);
  while (board_read(&request, sizeof request)) {
    serve(&checker, &request, &response);
    board_write(&response, sizeof response);
  }
  for (int i = 0; i < kGuardWords; ++i) {
    if (guard[i] != kGuard) {
      return kWroteOutside;
    }
  }
  return 0;
}
