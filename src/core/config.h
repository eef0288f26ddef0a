// What a build of the core contains. Firmware names a header that narrows these to its own model.
#pragma once

#ifdef ONNXVERIFY_CONFIG_HEADER
#include ONNXVERIFY_CONFIG_HEADER
#endif

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__) || \
    defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "onnxverify's bounds rely on IEEE arithmetic: compile the core without -ffast-math"
#endif

// One bit for each core::Primitive.
#ifndef ONNXVERIFY_PRIMITIVES
#define ONNXVERIFY_PRIMITIVES 0xFFFFFFFFU
#endif

// One bit for each core::Function.
#ifndef ONNXVERIFY_FUNCTIONS
#define ONNXVERIFY_FUNCTIONS 0xFFFFFFFFU
#endif

// Templates are instantiated in their own source file. A device has no use for double.
#ifdef ONNXVERIFY_FLOAT_ONLY
#define ONNXVERIFY_FOR_EACH_SCALAR(INSTANTIATE) INSTANTIATE(float)
#else
#define ONNXVERIFY_FOR_EACH_SCALAR(INSTANTIATE) INSTANTIATE(float) INSTANTIATE(double)
#endif

// For what is smaller and faster inline, though a compiler that aims for size does not see it.
#define ONNXVERIFY_INLINE inline __attribute__((always_inline))

#ifdef __OPTIMIZE_SIZE__
// Where size is the aim, a function with this keeps its own frame and registers.
#define ONNXVERIFY_OWN_FRAME [[gnu::noinline]]
// And one with this has all that it calls inline, for the sake of its loop over neurons.
#define ONNXVERIFY_FLAT [[gnu::noinline, gnu::flatten]]
#define ONNXVERIFY_HOST_INLINE
#else
// Where speed is the aim, a function with this is inlined, so that the loop around it vectorizes.
#define ONNXVERIFY_HOST_INLINE ONNXVERIFY_INLINE
#define ONNXVERIFY_OWN_FRAME inline
#define ONNXVERIFY_FLAT inline
#endif

namespace onnxverify::core {

/// A device runs no Host Plan, and has no use for real semantics.
#ifdef ONNXVERIFY_FLOAT_ONLY
inline constexpr bool kOnDevice = true;
#else
inline constexpr bool kOnDevice = false;
#endif

/// Whether the build has relaxations and the backward pass.
#ifdef ONNXVERIFY_INTERVALS_ONLY
inline constexpr bool kGoesBackward = false;
#else
inline constexpr bool kGoesBackward = true;
#endif

}  // namespace onnxverify::core
