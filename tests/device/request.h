/* One call of the device API as plain words, so that the host and a board can serve the same. */
#ifndef REQUEST_H
#define REQUEST_H

#include "onnxverify/device.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { kMaxInputs = 192, kMaxOutputs = 24 };
enum { kRun, kBound, kCheck, kLargestRadius };

/* A board reads this first. The Plan is in its free flash. */
typedef struct Session {
  uint32_t plan_bytes;
  uint32_t float_mode;
} Session;

typedef struct Request {
  uint32_t call;
  uint32_t rung;
  /* A check is resumed on this budget until it ends. */
  uint32_t budget;
  float reading[kMaxInputs];
  float radius[kMaxInputs];
} Request;

typedef struct Response {
  int32_t status;
  uint32_t rung;
  uint32_t winner;
  uint32_t work;
  float lower[kMaxOutputs];
  float upper[kMaxOutputs];
} Response;

static inline void serve(const onnxverify_checker* checker, const Request* request,
                         Response* response) {
  const onnxverify_rung rung = (onnxverify_rung)request->rung;
  const float* reading = request->reading;
  onnxverify_report report = {0, 0, 0};
  onnxverify_status status = ONNXVERIFY_OK;
  __builtin_memset(response, 0, sizeof *response);
  if (request->call == kRun) {
    status = onnxverify_run(checker, reading, response->lower);
  } else if (request->call == kBound) {
    status =
        onnxverify_bound(checker, reading, request->radius, rung, response->lower, response->upper);
  } else if (request->call == kLargestRadius) {
    status = onnxverify_largest_radius(checker, reading, request->radius, rung, request->budget,
                                       response->lower);
  } else {
    status = onnxverify_check(checker, reading, request->radius, rung, request->budget, &report);
    while (status == ONNXVERIFY_OUT_OF_BUDGET) {
      status = onnxverify_resume(checker, request->budget, &report);
    }
  }
  response->status = status;
  response->rung = report.rung;
  response->winner = report.winner;
  response->work = (uint32_t)report.work;
}

#ifdef __cplusplus
}
#endif

#endif
