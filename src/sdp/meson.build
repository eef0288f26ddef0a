sdp_dep = declare_dependency(
  link_with: static_library(
    'sdp',
    files(
      'activations.cpp',
      'cross_terms.cpp',
      'cuts.cpp',
      'expansion.cpp',
      'form_bounds.cpp',
      'matrix.cpp',
      'normalization.cpp',
      'propose_cuts.cpp',
      'second_order.cpp',
      'squares.cpp',
      'symbols.cpp',
    ),
    dependencies: proof_dep,
  ),
  dependencies: proof_dep,
)
