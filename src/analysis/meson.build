analysis_deps = [sdp_dep, fmt_dep]
analysis_dep = declare_dependency(
  link_with: static_library(
    'analysis',
    'budget.cpp',
    'dependence.cpp',
    'difference.cpp',
      'difference_pass.cpp',
      'ellipsoid.cpp',
      'leverage.cpp',
      'stages.cpp',
    'leaks.cpp',
    'linearize_rows.cpp',
    'masks.cpp',
    'probe.cpp',
    'radius.cpp',
    'soft_masks.cpp',
    dependencies: analysis_deps,
  ),
  dependencies: analysis_deps,
)
