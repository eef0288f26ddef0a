# What is installed besides the command. It carries the sources that `export` writes within itself.
onnxverify_lib = library(
  'onnxverify',
  dependencies: api_dep.as_link_whole(),
  version: meson.project_version(),
  # Before 1.0, each minor release may change the ABI.
  soversion: '0.1',
  install: true,
)
meson.override_dependency(
  'onnxverify',
  declare_dependency(link_with: onnxverify_lib, include_directories: '../../include'),
)
import('pkgconfig').generate(
  # Naming the target would make users of the shared library install the headers of all that it uses.
  libraries: get_option('default_library') == 'shared' ? '-L${libdir} -lonnxverify'.split() : onnxverify_lib,
  name: 'onnxverify',
  description: 'Prove properties of ONNX models. Needs C++20',
)

root = meson.project_source_root()
documents = get_option('datadir') / 'doc/onnxverify'
install_subdir(root / 'include/onnxverify', install_dir: get_option('includedir'), install_tag: 'devel')
foreach folder : ['docs', 'models']
  install_subdir(root / folder, install_dir: documents, install_tag: 'doc')
endforeach
install_data(root / 'README.md', root / 'CHANGELOG.md', root / 'LICENSE', install_dir: documents, install_tag: 'doc')

manual_files = []
if meson.can_run_host_binaries()
  manual_writer = executable('write_manual', 'write_manual.cpp', dependencies: cli_dep)
  manual_files += custom_target(
    output: 'onnxverify.1',
    command: [manual_writer, 'man'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
    install_tag: 'man',
  )
  manual_files += custom_target(
    output: 'onnxverify.bash',
    command: [manual_writer, 'bash'],
    capture: true,
    install: true,
    install_dir: get_option('datadir') / 'bash-completion/completions',
    install_tag: 'runtime',
  )
endif
