from typing import Any, final

import numpy as np
from numpy.typing import NDArray

version: str

class Error(ValueError): ...

@final
class Stop:
    def set(self) -> None: ...

@final
class Settings:
    def __init__(
        self, method: int, semantics: int | None, arithmetic: int, timeout: float, threads: int, /
    ) -> None: ...

@final
class Region:
    @staticmethod
    def from_file(path: bytes, /) -> Region: ...
    @staticmethod
    def from_text(text: str, folder: bytes, /) -> Region: ...
    @staticmethod
    def between(
        lower: NDArray[np.float64], upper: NDArray[np.float64], statements: str, /
    ) -> Region: ...
    @staticmethod
    def around(
        center: NDArray[np.float64], radius: NDArray[np.float64], statements: str, /
    ) -> Region: ...

@final
class Model:
    @staticmethod
    def from_file(path: bytes, /) -> Model: ...
    @staticmethod
    def from_bytes(content: bytes, /) -> Model: ...
    def inputs(self) -> list[tuple[str, str, tuple[int, ...], int, int]]: ...
    def external_files(self) -> list[bytes]: ...
    def evaluate(self, input: NDArray[np.float32], arithmetic: int, /) -> bytes: ...
    def verify(
        self, region: Region, settings: Settings, stop: Stop | None, /
    ) -> tuple[Any, ...]: ...
    def bounds(
        self, region: Region, settings: Settings, stop: Stop | None, /
    ) -> tuple[Any, ...]: ...
    def certify(
        self, region: Region, settings: Settings, stop: Stop | None, /
    ) -> tuple[Any, ...]: ...
    def check(
        self, certificate: bytes, region: Region, settings: Settings, stop: Stop | None, /
    ) -> tuple[Any, ...]: ...
    def report(
        self, region: Region, path: bytes, settings: Settings, stop: Stop | None, /
    ) -> tuple[Any, ...]: ...
    def export(
        self,
        region: Region,
        folder: bytes,
        method: str,
        ram: int | None,
        split_depth: int | None,
        all_primitives: bool,
        /,
    ) -> str: ...
    def hash_files(self) -> None: ...
    def budget(
        self, region: Region, settings: Settings, stop: Stop | None, /
    ) -> tuple[Any, ...]: ...
    def masks(
        self, region: Region | None, axis: int | None, settings: Settings, stop: Stop | None, /
    ) -> tuple[Any, ...]: ...
    def radius(
        self, region: Region, labels: list[int], settings: Settings, stop: Stop | None, /
    ) -> list[tuple[Any, ...]]: ...
