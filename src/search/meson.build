search_dep = declare_dependency(
  link_with: static_library(
    'search',
    files('context.cpp', 'crown.cpp', 'sampling.cpp', 'team.cpp', 'verify.cpp'),
    cpp_args: '-fno-trapping-math',
    dependencies: [plan_dep, simd_dep, threads_dep],
  ),
  dependencies: [plan_dep, simd_dep, threads_dep],
)
