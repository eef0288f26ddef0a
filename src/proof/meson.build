proof_dep = declare_dependency(
  link_with: static_library(
    'proof',
    files(
      'box_step.cpp',
      'clipping.cpp',
      'contest.cpp',
      'context.cpp',
      'crown.cpp',
      'device_crown.cpp',
      'slots.cpp',
      'softmax_outputs.cpp',
      'team.cpp',
      'tiling.cpp',
      'tuned_pass.cpp',
      'witness.cpp',
    ),
    dependencies: [plan_dep, simd_dep, spec_dep, threads_dep],
  ),
  dependencies: [plan_dep, simd_dep, spec_dep, threads_dep],
)
