"""Small ONNX files, written field by field so that the tests need no onnx package."""

import struct


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def message(*fields):
    """Each field is its number and an int, a str or bytes."""
    encoded = b""
    for number, value in fields:
        if isinstance(value, int):
            encoded += varint(number << 3) + varint(value)
        else:
            content = value.encode() if isinstance(value, str) else value
            encoded += varint(number << 3 | 2) + varint(len(content)) + content
    return encoded


def port(name, shape):
    dimensions = message(*((1, message((1, size))) for size in shape))
    return message((1, name), (2, message((1, message((1, 1), (2, dimensions))))))


def node(op_type, inputs, output):
    return message(*((1, name) for name in inputs), (2, output), (3, output), (4, op_type))


def tensor(name, shape, values=None, file=None):
    head = message(*((1, size) for size in shape), (2, 1), (8, name))
    if file is not None:
        return head + message((13, message((1, "location"), (2, file))), (14, 1))
    return head + message((9, struct.pack(f"<{len(values)}f", *values)))


def model(nodes, input_port, output_port, tensors=()):
    parts = [*((1, each) for each in nodes), *((5, each) for each in tensors)]
    graph = message(*parts, (11, input_port), (12, output_port))
    return message((1, 8), (7, graph), (8, message((2, 17))))
