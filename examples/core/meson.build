# A program that uses the core alone. Put a copy of onnxverify in subprojects/onnxverify.
project('check_reading', 'c', 'cpp', default_options: ['c_std=c99', 'cpp_std=c++20'])

core_dep = dependency('onnxverify-core', fallback: 'onnxverify')
executable('check_reading', 'check_reading.c', dependencies: core_dep)
