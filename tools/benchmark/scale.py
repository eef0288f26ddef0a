"""Times CROWN on random networks of several shapes, each again at about ten times the size."""

import json
import subprocess
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Net:
    """Builds an ONNX graph a node at a time, with weights that keep activations near 1."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def weights(self, fan_in: int, *shape: int) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) * fan_in**-0.5)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        product = self.node("MatMul", x, self.weights(inputs, inputs, outputs))
        return self.node("Add", product, self.weights(100, outputs))

    def conv(self, x: str, inputs: int, outputs: int, *kernel: int, **options: int) -> str:
        group, stride = options.get("group", 1), options.get("stride", 1)
        fan_in = inputs // group * int(np.prod(kernel))
        weights = self.weights(fan_in, outputs, inputs // group, *kernel)
        pads, strides = [k // 2 for k in kernel] * 2, [stride] * len(kernel)
        bias = self.weights(100, outputs)
        return self.node("Conv", x, weights, bias, pads=pads, strides=strides, group=group)

    def classify(self, x: str, channels: int) -> "Net":
        self.dense(self.node("Flatten", self.node("GlobalAveragePool", x)), channels, 10)
        return self

    def save(self, path: Path) -> None:
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.shape)
        y = helper.make_tensor_value_info(self.nodes[-1].output[0], onnx.TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "net", [x], [y], self.constants)
        onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def dense(width: int, depth: int, outputs: int) -> Net:
    net, x = Net(1, width), "x"
    for _ in range(depth):
        x = net.node("Relu", net.dense(x, width, width))
    net.dense(x, width, outputs)
    return net


def resnet(side: int) -> Net:
    net, before = Net(1, 3, side, side), 16
    x = net.node("Relu", net.conv("x", 3, 16, 3, 3))
    for channels, stride in ((16, 1), (32, 2), (64, 2)):
        inner = net.node("Relu", net.conv(x, before, channels, 3, 3, stride=stride))
        skip = x if stride == 1 else net.conv(x, before, channels, 1, 1, stride=stride)
        x = net.node("Relu", net.node("Add", net.conv(inner, channels, channels, 3, 3), skip))
        before = channels
    return net.classify(x, before)


def separable(*sides: int) -> Net:
    net = Net(1, 3, *sides)
    wide, narrow = [3] * len(sides), [1] * len(sides)
    x = net.node("Relu", net.conv("x", 3, 32, *wide))
    for _ in range(3):
        x = net.node("Relu", net.conv(x, 32, 32, *wide, group=32))
        x = net.node("Relu", net.conv(x, 32, 32, *narrow))
    return net.classify(x, 32)


def transformer(tokens: int) -> Net:
    net, x = Net(1, tokens, 32), "x"
    gain = net.constant(np.ones(32, np.float32))
    for _ in range(4):
        normal = net.node("LayerNormalization", x, gain)
        query, key, value = (net.dense(normal, 32, 32) for _ in range(3))
        scores = net.node("MatMul", query, net.node("Transpose", key, perm=[0, 2, 1]))
        weights = net.node(
            "Softmax", net.node("Mul", scores, net.constant(np.full(1, 32**-0.5, np.float32)))
        )
        x = net.node("Add", x, net.dense(net.node("MatMul", weights, value), 32, 32))
        hidden = net.node("Relu", net.dense(net.node("LayerNormalization", x, gain), 32, 64))
        x = net.node("Add", x, net.dense(hidden, 64, 32))
    return net.classify(net.node("Transpose", x, perm=[0, 2, 1]), 32)


# A name, a network and the radius of its box.
CASES: list[tuple[str, Callable[[], Net], float]] = [
    ("Dense, 3 layers of 640", lambda: dense(640, 3, 10), 1e-3),
    ("Dense, 3 layers of 2,048 (50 MB)", lambda: dense(2048, 3, 10), 1e-3),
    ("The same, radius 1e-7", lambda: dense(2048, 3, 10), 1e-7),
    ("The same, radius 10", lambda: dense(2048, 3, 10), 10),
    ("Dense, 1,000 outputs", lambda: dense(256, 2, 1000), 1e-3),
    ("Dense, 10,000 outputs", lambda: dense(256, 2, 10000), 1e-3),
    ("1,000 nodes of width 16", lambda: dense(16, 333, 10), 1e-3),
    ("10,000 nodes of width 16", lambda: dense(16, 3333, 10), 1e-3),
    ("ResNet-8, 32 x 32", lambda: resnet(32), 1e-3),
    ("ResNet-8, 101 x 101", lambda: resnet(101), 1e-3),
    ("Depthwise, 32 x 32", lambda: separable(32, 32), 1e-3),
    ("Depthwise, 101 x 101", lambda: separable(101, 101), 1e-3),
    ("Depthwise 1-D, 1,000", lambda: separable(1000), 1e-3),
    ("Depthwise 1-D, 10,000", lambda: separable(10000), 1e-3),
    ("Transformer, 4 layers, 20 tokens", lambda: transformer(20), 1e-3),
    ("Transformer, 4 layers, 64 tokens", lambda: transformer(64), 1e-3),
]


def write_case(net: Net, radius: float, folder: Path) -> list[str]:
    net.save(folder / "model.onnx")
    np.save(folder / "center.npy", net.random.standard_normal(net.shape, np.float32))
    (folder / "region.txt").write_text(f"center center.npy\nradius {radius}\n")
    return [str(folder / "model.onnx"), str(folder / "region.txt")]


def run_crown(program: Path, files: list[str], *options: str) -> dict[str, float]:
    """The quickest of three runs, with its peak memory in kilobytes."""
    answers = []
    for _ in range(3):
        # GNU time starts it from a small process, so that the peak is the program's own.
        command = ["time", "--format", "%M", str(program), *files, "--method", "crown", "--json"]
        done = subprocess.run([*command, *options], capture_output=True, check=True)
        answers.append(json.loads(done.stdout) | {"peak": int(done.stderr.split()[-1])})
    return min(answers, key=lambda answer: answer["solve_seconds"])


def scale_table(program: Path) -> list[list[str]]:
    table = [["Network", "Load ms", "Solve ms", "Peak MB", "Gain over one thread"]]
    for name, build, radius in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            files = write_case(build(), radius, Path(scratch))
            answer = run_crown(program, files)
            gain = (
                run_crown(program, files, "--threads", "1")["solve_seconds"]
                / answer["solve_seconds"]
            )
        times = [f"{1e3 * answer[key]:.0f}" for key in ("load_seconds", "solve_seconds")]
        table.append([name, *times, f"{answer['peak'] / 1024:.0f}", f"{gain:.1f}"])
    return table


def sgemm_table(program: Path) -> list[list[str]]:
    """With every neuron unstable, both ends of the second layer take one whole product, and both
    ends of the third take two. Nothing else is counted, though all of it is timed."""
    table = [["Width", "CROWN GFLOP/s", "SGEMM GFLOP/s", "Share"]]
    for width in (1024, 2048):
        with tempfile.TemporaryDirectory() as scratch:
            files = write_case(dense(width, 3, 10), 10, Path(scratch))
            ours = 12 * width**3 / run_crown(program, files)["solve_seconds"] / 1e9
        square = np.ones((2048, 2048), np.float32)
        seconds = min(timeit.repeat(partial(np.matmul, square, square), number=1, repeat=5))
        theirs = 2 * len(square) ** 3 / seconds / 1e9
        table.append([str(width), f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.0%}"])
    return table
