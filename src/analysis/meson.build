analysis_deps = [proof_dep, fmt_dep]
analysis_dep = declare_dependency(
  link_with: static_library(
    'analysis',
    'budget.cpp',
    'dependence.cpp',
    'difference.cpp',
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
