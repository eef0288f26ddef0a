/* The interface of onnxverify on a device, for C99 and C++.
 *
 *     onnxverify_checker checker;
 *     onnxverify_open(&checker, onnxverify_model_plan, sizeof onnxverify_model_plan,
 *                     workspace, ONNXVERIFY_MODEL_WORKSPACE_BYTES);
 *     if (onnxverify_check(&checker, reading, NULL, ONNXVERIFY_CROWN, budget, NULL) ==
 *         ONNXVERIFY_PROVED) { ... }
 *
 * Nothing allocates, and all state is in the caller's workspace: checkers with workspaces of their
 * own may run at once and share a Plan. A call that returns an error has written nothing.
 * Inputs and outputs are flat, and in the units of the region that was exported. */
#ifndef ONNXVERIFY_DEVICE_H
#define ONNXVERIFY_DEVICE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of a workspace's address. A Plan's must be a multiple of 4. */
#define ONNXVERIFY_WORKSPACE_ALIGNMENT 8
/* A budget that never runs out. */
#define ONNXVERIFY_UNLIMITED UINT32_MAX

/* A verdict is a status too, so that no error can be taken for a proof. Errors are negative. */
typedef enum onnxverify_status {
  ONNXVERIFY_OK = 0,
  /* The claims hold over the whole box, in real arithmetic and in every float32 execution. */
  ONNXVERIFY_PROVED = 1,
  /* No rung could tell, or the model may overflow or give NaN in the box. */
  ONNXVERIFY_UNKNOWN = 2,
  /* Paused: onnxverify_resume goes on. */
  ONNXVERIFY_OUT_OF_BUDGET = 3,

  /* A null pointer, a checker that is not open, or a rung that does not exist. */
  ONNXVERIFY_BAD_ARGUMENT = -1,
  /* Too short or misaligned. */
  ONNXVERIFY_BAD_WORKSPACE = -2,
  /* Cut short, misaligned, damaged, or no Plan at all. */
  ONNXVERIFY_BAD_PLAN = -3,
  /* Of another version, or in need of a primitive, function or rung that this build leaves out. */
  ONNXVERIFY_UNSUPPORTED_PLAN = -4,
  /* NaN, infinite, outside the region's limits; a negative radius; or corners out of order. */
  ONNXVERIFY_BAD_READING = -5,
  /* The floating-point unit does not round to nearest. */
  ONNXVERIFY_BAD_ROUNDING_MODE = -6,
  /* The region had no `prove` line. */
  ONNXVERIFY_NO_CLAIMS = -7,
  /* The workspace holds no paused check. */
  ONNXVERIFY_NOT_PAUSED = -8
} onnxverify_status;

/* The ladder. A call climbs no higher than it is asked to, or than the Plan was exported for. */
typedef enum onnxverify_rung {
  ONNXVERIFY_INTERVALS = 0,
  ONNXVERIFY_ROWS = 1,  /* One backward row for each claim. */
  ONNXVERIFY_CROWN = 2, /* And two for each unstable neuron. */
  ONNXVERIFY_SPLIT = 3  /* CROWN on halves of the box, to a fixed depth. */
} onnxverify_rung;

/* Filled in by onnxverify_open or onnxverify_load. Read it freely, but do not write it. */
typedef struct onnxverify_checker {
  const uint32_t* plan;
  void* workspace;
  uint32_t inputs;
  uint32_t outputs;
} onnxverify_checker;

typedef struct onnxverify_report {
  /* Since the check began, in the units of a budget: about one for each multiplication. */
  uint64_t work;
  /* The onnxverify_rung that it stopped on. */
  uint32_t rung;
  /* After ONNXVERIFY_PROVED: the class of the first `stable` claim, if there is one. */
  uint32_t winner;
} onnxverify_report;

/* Opens a Plan that was compiled into the firmware: checks its version and its checksum.
 * The Plan and the workspace stay the caller's, and must outlive the checker. */
onnxverify_status onnxverify_open(onnxverify_checker* checker, const uint32_t* plan,
                                  size_t plan_bytes, void* workspace, size_t workspace_bytes);

/* Opens a Plan that came from outside, and first checks every offset, size and index in it. No
 * bytes make a later call leave the Plan and the workspace. Whether they describe the right model
 * is for the update's signature to say. */
onnxverify_status onnxverify_load(onnxverify_checker* checker, const void* plan, size_t plan_bytes,
                                  void* workspace, size_t workspace_bytes);

/* What a Plan asks for, or 0 if the bytes do not begin as a Plan of this version does. */
size_t onnxverify_workspace_size(const void* plan, size_t plan_bytes);

/* One float32 inference. This and each call below but onnxverify_resume end a paused check. */
onnxverify_status onnxverify_run(const onnxverify_checker* checker, const float* reading,
                                 float* outputs);

/* Checks the claims within `radius` of the reading, and stops at the first rung that proves them.
 * `radius` has a value for each input, or is NULL for the exported ones. No step begins once
 * `budget` is spent. `report` may be NULL. */
onnxverify_status onnxverify_check(const onnxverify_checker* checker, const float* reading,
                                   const float* radius, onnxverify_rung last_rung, uint32_t budget,
                                   onnxverify_report* report);

/* The same for a box within the region's limits. `stable` refers to its middle. */
onnxverify_status onnxverify_check_box(const onnxverify_checker* checker, const float* lower,
                                       const float* upper, onnxverify_rung last_rung,
                                       uint32_t budget, onnxverify_report* report);

/* For a stream of readings. If the last call proved a box that holds this reading's, that is the
 * proof, and it takes no work. Otherwise this checks `widening` times the radius, without
 * splitting, so that the next readings may fall inside; and if that is too much, the radius itself.
 * `widening` is at least 1. Both checks share the budget, and onnxverify_resume finishes only the
 * paused one. Nothing else may write to the workspace between the calls. */
onnxverify_status onnxverify_check_next(const onnxverify_checker* checker, const float* reading,
                                        const float* radius, float widening,
                                        onnxverify_rung last_rung, uint32_t budget,
                                        onnxverify_report* report);

/* Goes on with a check that returned ONNXVERIFY_OUT_OF_BUDGET, on a new budget. */
onnxverify_status onnxverify_resume(const onnxverify_checker* checker, uint32_t budget,
                                    onnxverify_report* report);

/* Bounds every output, without splitting. Returns ONNXVERIFY_OK or, with infinite bounds,
 * ONNXVERIFY_UNKNOWN. */
onnxverify_status onnxverify_bound(const onnxverify_checker* checker, const float* reading,
                                   const float* radius, onnxverify_rung rung, float* output_lower,
                                   float* output_upper);
onnxverify_status onnxverify_bound_box(const onnxverify_checker* checker, const float* lower,
                                       const float* upper, onnxverify_rung rung,
                                       float* output_lower, float* output_upper);

/* The largest multiple of the radius that at most 16 checks on one budget prove. Unless it returns
 * ONNXVERIFY_PROVED, none was proved and the multiple is 0. It cannot be resumed. */
onnxverify_status onnxverify_largest_radius(const onnxverify_checker* checker, const float* reading,
                                            const float* radius, onnxverify_rung last_rung,
                                            uint32_t budget, float* multiple);

#ifdef __cplusplus
}
#endif

#endif
