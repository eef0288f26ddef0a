# Search links this much, and no more of this folder.
recorder_dep = declare_dependency(
  link_with: static_library(
    'recorder',
    'record.cpp',
    'recorder.cpp',
    cpp_args: '-fno-trapping-math',
    dependencies: proof_dep,
  ),
  dependencies: proof_dep,
)
