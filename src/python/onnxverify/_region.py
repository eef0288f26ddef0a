"""Sets of inputs, with what must hold on them."""

import os
from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from . import _native
from ._arrays import doubles, paired

Path = str | os.PathLike[str]


class Region:
    """A set of inputs and perhaps a property. Make one with a static method.

    `statements` are further lines of a region file, such as "prove argmax(y) == 3". They name a
    model's tensors, so their faults show only when the region meets a model.
    """

    __slots__ = ("_native", "_recipe")

    def __init__(self, _maker: str, _arguments: tuple[Any, ...], /) -> None:
        self._recipe = _maker, _arguments
        self._native: _native.Region = getattr(_native.Region, _maker)(*_arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Region, self._recipe

    @staticmethod
    def from_file(path: Path) -> "Region":
        """A region file or VNN-LIB. It pickles as its absolute path."""
        return Region("from_file", (os.fsencode(os.path.join(os.getcwd(), path)),))

    @staticmethod
    def from_text(text: str, folder: Path = "") -> "Region":
        """The same as text. Files that it names are read relative to `folder`."""
        return Region("from_text", (text, os.fsencode(os.path.join(os.getcwd(), folder))))

    @staticmethod
    def between(lower: ArrayLike, upper: ArrayLike, statements: str = "") -> "Region":
        """A box by its corners."""
        return Region("between", (*paired(lower, upper), statements))

    @staticmethod
    def around(center: ArrayLike, radius: ArrayLike, statements: str = "") -> "Region":
        """A box around a point. `radius` is a number, or an array that broadcasts."""
        center, radius = doubles(center), doubles(radius)
        if radius.size != 1:
            center, radius = paired(center, radius)
        return Region("around", (center, radius, statements))

    @staticmethod
    def between_each(
        lower: ArrayLike, upper: ArrayLike, statements: str | Sequence[str] = ""
    ) -> list["Region"]:
        """A box for each item along the first axis, with the same statements or with its own."""
        return _each("between", lower, upper, statements)

    @staticmethod
    def around_each(
        centers: ArrayLike, radius: ArrayLike, statements: str | Sequence[str] = ""
    ) -> list["Region"]:
        """A box for each item along the first axis, with the same statements or with its own."""
        return _each("around", centers, radius, statements)


def _each(
    maker: str, first: ArrayLike, second: ArrayLike, statements: str | Sequence[str]
) -> list[Region]:
    firsts, seconds = paired(first, second)
    if firsts.ndim < 2:
        raise ValueError(f"a batch needs a row for each box, but its shape is {firsts.shape}")
    if isinstance(statements, str):
        statements = [statements] * len(firsts)
    if len(statements) != len(firsts):
        raise ValueError(f"there are {len(firsts)} boxes, but statements for {len(statements)}")
    return [Region(maker, each) for each in zip(firsts, seconds, statements, strict=True)]
