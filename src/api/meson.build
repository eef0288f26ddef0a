api_deps = [analysis_dep, certificate_dep, export_dep, import_dep, search_dep, spec_dep, threads_dep]
api_dep = declare_dependency(
  link_with: static_library(
    'api',
    'analyses.cpp',
    'certificates.cpp',
    'fixed_inputs.cpp',
    'graph_edits.cpp',
    'loaded_model.cpp',
    'model.cpp',
    'problem.cpp',
    'region.cpp',
    'verifier.cpp',
    'vnnlib_binding.cpp',
    cpp_args: '-DONNXVERIFY_VERSION="@0@"'.format(meson.project_version()),
    dependencies: api_deps,
  ),
  dependencies: api_deps,
)
