"""What calls return. Arrays are flat and row-major, and join several tensors in graph order."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, NoReturn, get_args

import numpy as np

from ._arrays import Doubles, Floats

Verdict = Literal["none", "verified", "violated", "unknown"]
Kind = Literal["none", "hard", "soft"]
Pattern = Literal["open", "causal", "future", "other"]
Fields = tuple[Any, ...]

# In the order of the C++ enumerations.
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
KINDS: tuple[Kind, ...] = get_args(Kind)
PATTERNS: tuple[Pattern, ...] = get_args(Pattern)


class Tensor(NamedTuple):
    name: str
    type: str
    shape: tuple[int, ...]
    offset: int
    size: int


@dataclass(eq=False)
class Counterexample:
    input: Floats
    """In the region's units."""
    output: Floats
    every_execution: bool
    """False if it is known to violate the property only in onnxverify's own order of evaluation."""
    classes: list[int]
    """What each distinct `argmax` or `argmin` of the claims comes to."""


@dataclass(eq=False)
class Judged:
    verdict: Verdict
    """`none` if there was nothing to prove."""
    reason: str
    """Why the verdict is unknown, or why a bound is missing."""

    @property
    def verified(self) -> bool:
        return self.verdict == "verified"

    def __bool__(self) -> NoReturn:
        """Otherwise `if model.verify(region):` would take a violation for a proof."""
        raise TypeError("a result is neither true nor false: use `.verified` or `.verdict`")


@dataclass(eq=False)
class Result(Judged):
    method: str
    lower: Doubles
    """For each output. Infinite where there is no bound."""
    upper: Doubles
    margin: float | None
    """The proved distance from the unsafe set."""
    counterexample: Counterexample | None
    warnings: list[str]
    subproblems: int


@dataclass(eq=False)
class Check(Judged):
    """The verdict is what a certificate shows, and `unknown` if it is refused or time runs out."""

    broken: list[str]
    """The links that differ, such as "model" or "region", or else "proof" if that fails."""
    counterexample: Counterexample | None
    warnings: list[str]


class Export(NamedTuple):
    """What a device needs besides the core's code and the stack."""

    flash_bytes: int
    ram_bytes: int
    tile_rows: int
    work: dict[str, float]
    """The most work up to each rung, and in one "step"."""


class LayerBudget(NamedTuple):
    """Bounds for a layer's worst element, in its own units, and its shares of the total."""

    name: str
    primitive: str
    rounding: float
    input_shift: float
    error: float
    rounding_share: float
    slope_share: float


@dataclass(eq=False)
class Budget:
    reason: str
    """Empty, or why there is no bound."""
    error: Doubles
    """For each output, at least abs(any float32 execution - the real function)."""
    layers: list[LayerBudget]
    warnings: list[str]


class Mask(NamedTuple):
    name: str
    kind: Kind
    pattern: Pattern
    queries: int
    keys: int
    grid: list[str]
    """Its top left corner: "o" is visible, "." hard and "~" soft."""
    vanishes: bool
    """Whether blocked keys are proved to get exactly 0 in every float32 execution."""
    real_leak: float


@dataclass(eq=False)
class Leak:
    """Two inputs that differ at one position alone, and that an earlier output tells apart."""

    input: Floats
    other_input: Floats
    input_position: int
    output_position: int
    node: str
    every_execution: bool


@dataclass(eq=False)
class MaskReport(Judged):
    assumes_finite: bool
    """True without a region: the verdict holds for any input that keeps every value finite."""
    masks: list[Mask]
    leak: Leak | None
    warnings: list[str]


@dataclass(eq=False)
class Radius:
    """In multiples of the region's radius."""

    proved: float | None
    refuted: float | None
    counterexample: Counterexample | None
    reason: str
    correct: bool | None
    """With labels: whether the centre itself gets its label."""


def floats(content: bytes) -> Floats:
    return np.frombuffer(content, np.float32).copy()


def make_counterexample(fields: Fields | None) -> Counterexample | None:
    if fields is None:
        return None
    return Counterexample(floats(fields[0]), floats(fields[1]), *fields[2:])


def make_result(fields: Fields) -> Result:
    verdict, reason, method, lower, upper, margin, found, *rest = fields
    lower, upper, found = np.frombuffer(lower), np.frombuffer(upper), make_counterexample(found)
    return Result(VERDICTS[verdict], reason, method, lower, upper, margin, found, *rest)


def make_check(fields: Fields) -> Check:
    verdict, reason, broken, found, warnings = fields
    return Check(VERDICTS[verdict], reason, broken, make_counterexample(found), warnings)


def make_budget(fields: Fields) -> Budget:
    reason, error, layers, warnings = fields
    return Budget(reason, np.frombuffer(error), [LayerBudget(*each) for each in layers], warnings)


def make_mask_report(fields: Fields) -> MaskReport:
    verdict, reason, assumes_finite, found, leak, warnings = fields
    masks = [Mask(name, KINDS[kind], PATTERNS[how], *rest) for name, kind, how, *rest in found]
    if leak is not None:
        leak = Leak(floats(leak[0]), floats(leak[1]), *leak[2:])
    return MaskReport(VERDICTS[verdict], reason, assumes_finite, masks, leak, warnings)


def make_radius(fields: Fields) -> Radius:
    proved, refuted, found, reason, correct = fields
    return Radius(proved, refuted, make_counterexample(found), reason, correct)
