# Search links this much, and no more of this folder.
recorder_dep = declare_dependency(
  link_with: static_library(
    'recorder',
    'record.cpp',
    'recorder.cpp',
    cpp_args: ['-fno-trapping-math', '-fopenmp-simd'],
    dependencies: proof_dep,
  ),
  dependencies: proof_dep,
)

# The file and its checker. They link nothing of search, and tests/certificate shows it.
certificate_deps = [recorder_dep, sdp_dep, support_dep, fmt_dep, dependency('nettle')]
certificate_dep = declare_dependency(
  link_with: static_library(
    'certificate',
    'checker.cpp',
    'flaws.cpp',
    'format.cpp',
    'input_replay.cpp',
    'links.cpp',
    'round_replay.cpp',
    dependencies: certificate_deps,
  ),
  dependencies: certificate_deps,
)
