python_package = [
  python.extension_module(
    '_native',
    python_sources,
    dependencies: [cli_dep, python_deps],
    install: true,
    install_tag: 'python-runtime',
    subdir: 'onnxverify',
  ),
]

# The copies make the package importable from the build folder.
foreach name : ['__init__.py', '_arrays.py', '_model.py', '_native.pyi', '_region.py', '_results.py', 'py.typed']
  python.install_sources(name, subdir: 'onnxverify')
  python_package += import('fs').copyfile(name)
endforeach
