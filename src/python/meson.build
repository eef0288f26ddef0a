python = import('python').find_installation(pure: false, required: get_option('python'))
if not python.found()
  subdir_done()
endif
python_deps = [
  python.dependency(include_type: 'system', required: get_option('python')),
  dependency('pybind11', include_type: 'system', required: get_option('python')),
]
if python_deps[0].found() and python_deps[1].found()
  python_sources = files('interrupt.cpp', 'module.cpp')
  python_path = meson.current_build_dir()
  subdir('onnxverify')
endif
