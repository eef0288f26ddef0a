"""Prove properties of ONNX models, in real arithmetic and in every float32 execution.

>>> model = onnxverify.Model("models/positive.onnx")
>>> model.verify(onnxverify.Region.around([0.5, 0.8], 0.1, "prove y[0] <= 2.3")).verdict
'verified'
"""

from ._model import Model, Options
from ._native import Error
from ._native import version as __version__
from ._region import Region
from ._results import (
    Budget,
    Check,
    Counterexample,
    Export,
    LayerBudget,
    Leak,
    Mask,
    MaskReport,
    Radius,
    Result,
    Tensor,
)

__all__ = [
    "Budget",
    "Check",
    "Counterexample",
    "Error",
    "Export",
    "LayerBudget",
    "Leak",
    "Mask",
    "MaskReport",
    "Model",
    "Options",
    "Radius",
    "Region",
    "Result",
    "Tensor",
    "__version__",
]
