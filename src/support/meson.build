support_dep = declare_dependency(
  link_with: static_library(
    'support',
    'deadline.cpp',
    'files.cpp',
    include_directories: source_root,
    dependencies: [fmt_dep, dependency('zlib')],
  ),
  include_directories: source_root,
  dependencies: fmt_dep,
)
