#!/usr/bin/env python3
"""Writes the small ONNX files in models/ and under tests/. Needs numpy and onnx."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

TOKENS = 4
FEATURES = 2
IMAGE = [1, 2, 4, 4]


def node(op_type: str, inputs: str, output: str, **attributes: int | list[int]) -> onnx.NodeProto:
    made = helper.make_node(op_type, inputs.split(), [output], name=output)
    made.attribute.extend(helper.make_attribute(key, value) for key, value in attributes.items())
    return made


def tensor(name: str, values: ArrayLike) -> onnx.TensorProto:
    array = np.asarray(values)
    return numpy_helper.from_array(array if array.dtype == bool else array.astype("f4"), name)


def model(
    nodes: Sequence[onnx.NodeProto],
    constants: Mapping[str, ArrayLike],
    x: Sequence[int],
    y: Sequence[int],
) -> onnx.ModelProto:
    graph = helper.make_graph(
        nodes,
        "example",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x)],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, y)],
        [tensor(name, values) for name, values in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def two_layers(w1: ArrayLike, b1: ArrayLike, w2: ArrayLike, b2: ArrayLike) -> onnx.ModelProto:
    nodes = [
        node("Gemm", "x w1 b1", "hidden", transB=1),
        node("Relu", "hidden", "active"),
        node("Gemm", "active w2 b2", "y", transB=1),
    ]
    constants = {"w1": w1, "b1": b1, "w2": w2, "b2": b2}
    return model(nodes, constants, [1, np.shape(w1)[1]], [1, np.shape(w2)[0]])


def masked_softmax(hard: bool) -> onnx.ModelProto:
    """Three scores, the third of them blocked."""
    if hard:
        masking = node("Where", "open x fill", "masked")
        constants: dict[str, ArrayLike] = {"open": [True, True, False], "fill": -np.inf}
    else:
        masking = node("Add", "x penalty", "masked")
        constants = {"penalty": [0, 0, -1e9]}
    return model([masking, node("Softmax", "masked", "y", axis=-1)], constants, [1, 3], [1, 3])


def row_softmax(admits: ArrayLike) -> onnx.ModelProto:
    """Softmax over each row of a square of scores, where row i admits column j."""
    nodes = [node("Where", "open x fill", "masked"), node("Softmax", "masked", "y", axis=-1)]
    shape = [1, *np.shape(admits)]
    return model(nodes, {"open": admits, "fill": -np.inf}, shape, shape)


def attention(admits: ArrayLike, penalty: float = np.inf) -> onnx.ModelProto:
    """One head of self-attention, in which the tokens are their own queries, keys and values."""
    nodes = [
        node("Transpose", "x", "keys", perm=[0, 2, 1]),
        node("MatMul", "x keys", "scores"),
        node("Where", "open scores fill", "masked"),
        node("Softmax", "masked", "weights", axis=-1),
        node("MatMul", "weights x", "y"),
    ]
    shape = [1, TOKENS, FEATURES]
    return model(nodes, {"open": admits, "fill": -penalty}, shape, shape)


class Blocks:
    """Convolutional blocks with seeded weights, in which BN uses the example's own statistics."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[str, ArrayLike] = {}
        self.random = np.random.RandomState(0)

    def add(self, op_type: str, inputs: str, output: str, **attributes: int | list[int]) -> str:
        self.nodes.append(node(op_type, inputs, output, **attributes))
        return output

    def conv_bn(self, x: str, name: str, shape: tuple[int, int, int, int], group: int = 1) -> str:
        """The weights keep the variance near that of the input."""
        self.constants |= {
            f"w{name}": self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:])),
            f"gamma{name}": self.random.uniform(0.5, 1.0, shape[0]),
            f"beta{name}": self.random.uniform(-0.2, 0.2, shape[0]),
        }
        v = self.add("Conv", f"{x} w{name}", f"conv{name}", pads=[shape[2] // 2] * 4, group=group)
        return self.add("InstanceNormalization", f"{v} gamma{name} beta{name}", f"bn{name}")

    def swish(self, x: str, name: str) -> str:
        return self.add("Mul", f"{x} {self.add('Sigmoid', x, f'gate{name}')}", f"swish{name}")

    def model(self) -> onnx.ModelProto:
        return model(self.nodes, self.constants, IMAGE, IMAGE)


def norm_relu() -> onnx.ModelProto:
    blocks = Blocks()
    blocks.add("Relu", blocks.conv_bn("x", "1", (2, 2, 3, 3)), "y")
    return blocks.model()


def identity_block() -> onnx.ModelProto:
    blocks = Blocks()
    hidden = blocks.add("Relu", blocks.conv_bn("x", "1", (2, 2, 3, 3)), "relu1")
    branch = blocks.conv_bn(hidden, "2", (2, 2, 3, 3))
    blocks.add("Relu", blocks.add("Add", f"{branch} x", "skip"), "y")
    return blocks.model()


def mbconv_block() -> onnx.ModelProto:
    blocks = Blocks()
    expanded = blocks.swish(blocks.conv_bn("x", "1", (4, 2, 1, 1)), "1")
    filtered = blocks.swish(blocks.conv_bn(expanded, "2", (4, 1, 3, 3), group=4), "2")
    blocks.add("Add", f"{blocks.conv_bn(filtered, '3', (2, 4, 1, 1))} x", "y")
    return blocks.model()


def transformer() -> onnx.ModelProto:
    """One causal block that is small enough for CROWN on an emulated processor without floats."""
    blocks = Blocks()
    width = 4
    row, column = np.indices((TOKENS, TOKENS))
    blocks.constants |= {"open": column <= row, "fill": -np.inf, "gain": np.ones(width)}
    blocks.constants["places"] = blocks.random.standard_normal((TOKENS, width))

    def dense(x: str, name: str, inputs: int = width) -> str:
        blocks.constants[f"w_{name}"] = blocks.random.standard_normal((inputs, width)) / 2
        return blocks.add("MatMul", f"{x} w_{name}", name)

    tokens = blocks.add("Add", f"{dense('x', 'embedded', FEATURES)} places", "tokens")
    normed = blocks.add("LayerNormalization", f"{tokens} gain", "normed")
    blocks.add("Transpose", dense(normed, "keys"), "columns", perm=[0, 2, 1])
    blocks.add("MatMul", f"{dense(normed, 'queries')} columns", "scores")
    blocks.add("Softmax", blocks.add("Where", "open scores fill", "masked"), "weights", axis=-1)
    blocks.add("MatMul", f"weights {normed}", "attended")
    hidden = blocks.swish(dense(blocks.add("Add", f"attended {tokens}", "skip"), "hidden"), "1")
    dense(hidden, "y")
    made = model(blocks.nodes, blocks.constants, [1, TOKENS, FEATURES], [1, TOKENS, width])
    made.opset_import[0].version = 17
    return made


def examples() -> dict[str, onnx.ModelProto]:
    row, column = np.indices((TOKENS, TOKENS))
    standardize = [node("Sub", "x mean", "centered"), node("Div", "centered std", "y")]
    return {
        "positive": two_layers(
            [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]], [0.1, 0.2, 0.3], [[0.7, 0.8, 0.9]], [0.4]
        ),
        "absolute": two_layers([[1], [-1]], [0, 0], [[1, 1]], [0]),
        "pixel": model([node("Identity", "x", "y")], {}, [1, 1], [1, 1]),
        "pixel_normalized": model(standardize, {"mean": 0.1307, "std": 0.3081}, [1, 1], [1, 1]),
        "hard_mask": masked_softmax(hard=True),
        "soft_mask": masked_softmax(hard=False),
        "causal_mask": row_softmax(column <= row),
        # The future mask's last row admits nothing, and a softmax of nothing has no value.
        "future_mask": row_softmax((row < column)[:-1]),
        "causal_attention": attention(column <= row),
        "leaky_attention": attention(column <= row + 1),
        "soft_attention": attention(column <= row, penalty=1e4),
        "norm_relu": norm_relu(),
        "identity_block": identity_block(),
        "mbconv_block": mbconv_block(),
    }


def test_models() -> dict[str, onnx.ModelProto]:
    one = [1, 1]
    gated = model([node("Where", "gate x zero", "y")], {"zero": 0}, [1, 2], [1, 2])
    gated.graph.input.append(helper.make_tensor_value_info("gate", onnx.TensorProto.BOOL, [1, 2]))
    marked_up = model([node("Det", "x", "y")], {}, [1, 2, 2], [1])
    marked_up.graph.node[0].name = '"</b>\\\x1b[2J*/'
    return {
        "gain": model([node("MatMul", "x w", "y")], {"w": [[1e7]]}, one, one),
        "negated_relu": model([node("Relu", "x", "r"), node("Neg", "r", "y")], {}, one, one),
        "clamp": model(
            [node("Max", "x low", "raised"), node("Min", "raised high", "y")],
            {"low": 0.5, "high": 0.75},
            one,
            one,
        ),
        "pair": model([node("Identity", "x", "y")], {}, [1, 2], [1, 2]),
        "gated": gated,
        "marked_up": marked_up,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path(__file__).resolve().parent.parent)
    root = parser.parse_args().root
    folders = {
        "models": examples(),
        "tests/api/models": test_models(),
        "tests/device/models": {"transformer": transformer()},
    }
    for folder, made in folders.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for name, each in made.items():
            onnx.checker.check_model(each, full_check=True)
            onnx.save(each, root / folder / f"{name}.onnx")


if __name__ == "__main__":
    main()
