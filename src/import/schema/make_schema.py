"""Rewrites ONNX's schema for protobuf-lite, in a namespace that cannot clash with libonnx.

Usage: make_schema.py onnx.proto OUTPUT
"""

import re
import sys
from pathlib import Path

# Fields of later IR versions that change what a model computes, so must not be skipped as unknown.
LATER_FIELDS = [
    ("NodeProto", "optional string overload = 8;"),
    ("FunctionProto", "repeated AttributeProto attribute_proto = 11;"),
    ("FunctionProto", "optional string overload = 13;"),
]


def rewrite(schema: str) -> str:
    schema = re.sub(r"^option optimize_for.*$", "", schema, flags=re.MULTILINE)
    header = "package onnxverify.schema;\noption optimize_for = LITE_RUNTIME;"
    schema = re.sub(r"^package .*;", header, schema, flags=re.MULTILINE)
    for message, field in LATER_FIELDS:
        if field not in schema:
            opening = f"message {message} {{"
            schema = schema.replace(opening, f"{opening}\n  {field}")
    return schema


if __name__ == "__main__":
    source, output = map(Path, sys.argv[1:])
    output.write_text(rewrite(source.read_text(encoding="utf-8")), encoding="utf-8")
