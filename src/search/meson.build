search_dep = declare_dependency(
  link_with: static_library(
    'search',
    files(
      'ascent.cpp',
      'attack.cpp',
      'branching.cpp',
      'case_search.cpp',
      'case_solver.cpp',
      'goal.cpp',
      'gradients.cpp',
      'input_splitting.cpp',
      'lanes.cpp',
      'neuron_splitting.cpp',
      'relaxed.cpp',
      'sampling.cpp',
      'tighten.cpp',
      'verify.cpp',
    ),
    cpp_args: ['-fno-trapping-math', '-fopenmp-simd'],
    dependencies: recorder_dep,
  ),
  dependencies: recorder_dep,
)
