# The schema comes from the system's ONNX package; only parse.cpp and serialize.cpp include what protoc makes of it.
onnx_proto = get_option('onnx_proto')
if onnx_proto == ''
  foreach prefix : [get_option('prefix'), '/usr', '/usr/local', '/opt/homebrew']
    if onnx_proto == '' and import('fs').is_file(prefix / 'include/onnx/onnx.proto')
      onnx_proto = prefix / 'include/onnx/onnx.proto'
    endif
  endforeach
endif
if onnx_proto == ''
  error('onnx/onnx.proto is missing: install libonnx-dev, or set -Donnx_proto=FILE')
endif

schema_proto = custom_target(
  input: ['make_schema.py', onnx_proto],
  output: 'onnxverify_schema.proto',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
)
schema_sources = custom_target(
  input: schema_proto,
  output: ['onnxverify_schema.pb.cc', 'onnxverify_schema.pb.h'],
  command: [find_program('protoc'), '--proto_path=@OUTDIR@', '--cpp_out=@OUTDIR@', '@INPUT@'],
)
protobuf_dep = dependency('protobuf-lite', include_type: 'system')
schema_dep = declare_dependency(
  link_with: static_library(
    'onnx_schema',
    schema_sources,
    dependencies: protobuf_dep,
    override_options: ['warning_level=0', 'werror=false'],
  ),
  sources: schema_sources[1],
  include_directories: include_directories('.', is_system: true),
  dependencies: protobuf_dep,
)
