"""What users pass as numbers, in the form that the library reads."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32]


def doubles(values: ArrayLike) -> Doubles:
    """A contiguous copy. Text, complex numbers and long doubles are refused, not rounded."""
    return np.asarray(values).astype(np.float64, order="C", casting="safe")


def paired(first: ArrayLike, second: ArrayLike) -> tuple[Doubles, Doubles]:
    """Both in one shape, by NumPy's broadcasting. Only one of them may need it."""
    a, b = doubles(first), doubles(second)
    if a.shape == b.shape:
        return a, b
    shape = np.broadcast_shapes(a.shape, b.shape)
    if np.prod(shape) != max(a.size, b.size):
        raise ValueError(f"neither of the shapes {a.shape} and {b.shape} fits into the other")
    return doubles(np.broadcast_to(a, shape)), doubles(np.broadcast_to(b, shape))
