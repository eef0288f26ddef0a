graph_dep = declare_dependency(
  link_with: static_library('graph', 'graph.cpp', dependencies: [core_dep, support_dep]),
  dependencies: [core_dep, support_dep],
)
