# libFuzzer targets. Each source lies beside the tests of what it feeds. docs/install.md shows how to run one.
fuzzers = {
  'certificate': ['../certificate/fuzz_certificate.cpp', [certificate_dep, reference_dep]],
  'importer': ['../import/fuzz_importer.cpp', [import_dep, reference_dep]],
  'plan': ['../device/fuzz_plan.cpp', [device_dep]],
  'readers': ['../spec/fuzz_readers.cpp', [spec_dep]],
}
foreach name, parts : fuzzers
  executable('fuzz_' + name, parts[0], dependencies: parts[1], link_args: '-fsanitize=fuzzer')
endforeach
