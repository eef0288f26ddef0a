"""Models, and the calls on them."""

import functools
import json
import operator
import os
import pathlib
import tempfile
import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Protocol, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from . import _results as results
from ._arrays import Floats, doubles
from ._region import Path, Region
from ._results import Result, Tensor, floats, make_result

# In the order of the C++ enumerations.
METHODS = ("auto", "ibp", "crown", "alpha-crown", "second-order")
SEMANTICS = ("float32", "real")
ARITHMETICS = ("native", "ieee")
RUNGS = ("auto", "ibp", "rows", "crown", "split")

LONGEST_TIMEOUT = 1e9
MOST_THREADS = 1024
NEVER = _native.Stop()


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


class Options(TypedDict, total=False):
    """The command line's options, as keywords."""

    method: Literal["auto", "ibp", "crown", "alpha-crown", "second-order"]
    semantics: Literal["float32", "real"] | None
    arithmetic: Literal["native", "ieee"]
    timeout: float
    threads: int


class Model:
    """An ONNX model, from a path, bytes or an onnx.ModelProto.

    It keeps what it compiles, and threads may share it. It pickles with its content, external data
    included, so another machine needs none of its files.
    """

    def __init__(self, source: Path | bytes | ModelProto) -> None:
        self._content: bytes | dict[str, bytes]
        if isinstance(source, str | os.PathLike):
            self._native = _native.Model.from_file(os.fsencode(source))
            self._content = _read_files(pathlib.Path(source), self._native.external_files())
            return
        if isinstance(source, bytes | bytearray | memoryview):
            self._content = bytes(source)
        elif hasattr(source, "SerializeToString"):
            self._content = source.SerializeToString()
        else:
            raise TypeError(f"expected a path, bytes or an onnx.ModelProto, not {type(source)}")
        self._native = _native.Model.from_bytes(self._content)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model if isinstance(self._content, bytes) else _from_files, (self._content,)

    @property
    def inputs(self) -> list[Tensor]:
        return [Tensor(*each) for each in self._native.inputs()]

    def evaluate(self, input: ArrayLike, arithmetic: str = "native") -> Floats:
        """The float32 outputs for one input."""
        choice = _choose("arithmetic", arithmetic, ARITHMETICS)
        return floats(self._native.evaluate(doubles(input).astype(np.float32), choice))

    def verify(self, region: Region | Path, **options: Unpack[Options]) -> Result:
        """Bounds the outputs, and proves or refutes the region's property."""
        return make_result(self._native.verify(_region(region), _settings(**options), _stop()))

    def bounds(self, region: Region | Path, **options: Unpack[Options]) -> Result:
        """Bounds the outputs alone, whether or not the region has a property."""
        return make_result(self._native.bounds(_region(region), _settings(**options), _stop()))

    def verify_each(
        self, regions: Iterable[Region | Path], jobs: int | None = None, **options: Unpack[Options]
    ) -> list[Result]:
        """A result for each region, in order. Each has the whole timeout.

        `jobs` regions run at once, by default one for each core, on one thread each.
        """
        settings, stop = _settings(**{"threads": 1, **options}), _native.Stop()
        pool = ThreadPoolExecutor(os.cpu_count() if jobs is None else jobs)
        try:
            found = pool.map(lambda one: self._native.verify(_region(one), settings, stop), regions)
            return [make_result(fields) for fields in found]
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)

    def certify(
        self, region: Region | Path, **options: Unpack[Options]
    ) -> tuple[Result, bytes | None]:
        """`verify`, and a certificate if there is a verdict and its proof is within 1 GiB."""
        fields, certificate = self._native.certify(_region(region), _settings(**options), _stop())
        return make_result(fields), certificate

    def check(
        self, certificate: bytes, region: Region | Path, **options: Unpack[Options]
    ) -> results.Check:
        """What the certificate shows of this model and region, with no search."""
        fields = self._native.check(certificate, _region(region), _settings(**options), _stop())
        return results.make_check(fields)

    def report(self, region: Region | Path, path: Path, **options: Unpack[Options]) -> Result:
        """`verify`, and an HTML page at `path`. Its further analyses may take the timeout again."""
        settings = _settings(**options)
        return make_result(
            self._native.report(_region(region), os.fsencode(path), settings, _stop())
        )

    def export(
        self,
        region: Region | Path,
        folder: Path,
        *,
        method: Literal["auto", "ibp", "rows", "crown", "split"] = "auto",
        ram: int | None = None,
        split_depth: int | None = None,
        all_primitives: bool = False,
    ) -> results.Export:
        """Writes a folder that checks the region's claims around live readings, in firmware."""
        _choose("method", method, RUNGS)
        summary = json.loads(
            self._native.export(
                _region(region), os.fsencode(folder), method, ram, split_depth, all_primitives
            )
        )
        return results.Export(*(summary[name] for name in results.Export._fields))

    def budget(self, region: Region | Path, **options: Unpack[Options]) -> results.Budget:
        """Bounds how far any float32 execution is from the real function over the region."""
        fields = self._native.budget(_region(region), _settings(**options), _stop())
        return results.make_budget(fields)

    def masks(
        self,
        region: Region | Path | None = None,
        causal_axis: int | None = None,
        **options: Unpack[Options],
    ) -> results.MaskReport:
        """Each softmax's mask, and whether no output depends on a later input along the axis."""
        if causal_axis is not None and causal_axis < 0:
            raise ValueError(f"causal_axis: axes count from 0, found {causal_axis}")
        native = None if region is None else _region(region)
        fields = self._native.masks(native, causal_axis, _settings(**options), _stop())
        return results.make_mask_report(fields)

    def radius(
        self, region: Region | Path, labels: Sequence[int] = (), **options: Unpack[Options]
    ) -> list[results.Radius]:
        """How far the radius can grow, for each centre of the region.

        `labels` has the class that each centre is to keep, in place of its own in a `stable` claim.
        """
        found = self._native.radius(_region(region), list(labels), _settings(**options), _stop())
        return [results.make_radius(fields) for fields in found]


def _read_files(path: pathlib.Path, external: list[bytes]) -> dict[str, bytes]:
    """The model's file and then its external data, by their names within its folder."""
    files = {path.name: path.read_bytes()}
    for each in external:
        file = pathlib.Path(os.fsdecode(each))
        files[str(file.relative_to(path.parent.resolve()))] = file.read_bytes()
    return files


def _from_files(files: dict[str, bytes]) -> Model:
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            path = pathlib.Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        model = Model(pathlib.Path(folder, next(iter(files))))
        model._native.hash_files()  # For certificates, while they are there.
        return model


def _region(region: Region | Path) -> _native.Region:
    return (region if isinstance(region, Region) else Region.from_file(region))._native


def _stop() -> _native.Stop | None:
    """None on the main thread, where Ctrl-C stops a call."""
    return None if threading.current_thread() is threading.main_thread() else NEVER


def _choose(option: str, value: str, choices: tuple[str, ...]) -> int:
    if value not in choices:
        raise ValueError(f"{option}: expected one of {', '.join(choices)}, found {value!r}")
    return choices.index(value)


@functools.lru_cache
def _settings(
    method: str = "auto",
    semantics: str | None = None,
    arithmetic: str = "native",
    timeout: float = 60,
    threads: int = 0,
    **unknown: object,
) -> _native.Settings:
    if unknown:
        raise TypeError(f"there is no option {next(iter(unknown))!r}")
    if not timeout > 0:
        raise ValueError(f"timeout: expected a number above 0, found {timeout!r}")
    if operator.index(threads) < 0:
        raise ValueError(f"threads: expected a whole number, found {threads!r}")
    return _native.Settings(
        _choose("method", method, METHODS),
        None if semantics is None else _choose("semantics", semantics, SEMANTICS),
        _choose("arithmetic", arithmetic, ARITHMETICS),
        min(timeout, LONGEST_TIMEOUT),
        min(threads, MOST_THREADS),
    )
