plan_dep = declare_dependency(
  link_with: static_library(
    'plan',
    files('chains.cpp', 'claims.cpp', 'directed.cpp', 'layout.cpp', 'planner.cpp', 'steps.cpp', 'workspace.cpp'),
    dependencies: graph_dep,
  ),
  dependencies: graph_dep,
)
