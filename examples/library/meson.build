# A program that uses the installed library, found by pkg-config.
project('wine', 'cpp', default_options: ['cpp_std=c++20'])

executable('wine', 'wine.cpp', dependencies: dependency('onnxverify'))
