embedded_source = custom_target(
  output: 'embedded.cpp',
  depfile: 'embedded.d',
  command: [find_program('python3'), files('embed.py'), '@OUTPUT@', '@DEPFILE@'],
)
export_deps = [device_dep, proof_dep, spec_dep]
export_dep = declare_dependency(
  link_with: static_library(
    'export',
    files('brief.cpp', 'compiled_image.cpp', 'folder.cpp'),
    embedded_source,
    dependencies: export_deps,
  ),
  dependencies: export_deps,
)
