highway_dep = dependency('libhwy').partial_dependency(compile_args: true, includes: true)
vector_args = get_option('avx512') ? [] : ['-DONNXVERIFY_NO_AVX512']
simd_dep = declare_dependency(
  link_with: static_library(
    'simd',
    'simd_kernels.cpp',
    'sweep_plan.cpp',
    # Lets the compiler work out both sides of a choice, so that plain loops become vectors.
    cpp_args: ['-fno-trapping-math', vector_args],
    dependencies: [core_dep, highway_dep],
  ),
  dependencies: [core_dep, highway_dep],
)
