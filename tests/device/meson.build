device_test = executable(
  'test_device',
  'board_test.cpp',
  'ladder_test.cpp',
  'refusal_test.cpp',
  dependencies: samples_dep,
)
test('ladder', device_test, args: '--test-suite-exclude=board', timeout: 300)

foreach tool : ['arm-none-eabi-g++', 'cmake', 'qemu-system-arm', 'riscv64-unknown-elf-g++']
  if not find_program(tool, required: get_option('tests')).found()
    subdir_done()
  endif
endforeach

firmware_tests = {
  'RV32': ['rv32'],
  'size with intervals alone': ['footprint', 'ibp', '4096'],
  'size with every rung': ['footprint', 'auto', '12288'],
  'the demo in 16 KB': ['demo'],
  'the cost of a convolution': ['convolution'],
  'the export folder builds': ['folder_builds'],
}
foreach cpu : ['m0plus', 'm3', 'm4f', 'm7', 'm33', 'm55']
  firmware_tests += {'cortex-' + cpu: ['board', 'cortex-' + cpu, device_test]}
endforeach
foreach name, arguments : firmware_tests
  test(
    name,
    find_program('python3'),
    args: ['-B', files('firmware_test.py'), onnxverify_exe] + arguments,
    suite: 'device',
    timeout: 600,
  )
endforeach
