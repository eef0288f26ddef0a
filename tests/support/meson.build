reference_dep = declare_dependency(
  link_with: static_library(
    'reference',
    'reference.cpp',
    include_directories: include_directories('..'),
    dependencies: graph_dep,
  ),
  include_directories: include_directories('..'),
  dependencies: graph_dep,
)
