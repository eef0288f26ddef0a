"""Exports a model, cross-builds it, runs one check of the region's centre under QEMU, and prints
JSON. It counts instructions, not cycles. Exit status: 0 verified, 2 error, 3 unknown."""

import argparse
import json
import math
import struct
import sys
import tempfile
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from pathlib import Path
from typing import Any

import footprint
from firmware import CPUS, HERE, Firmware, StepFailed

RUNGS = ["ibp", "rows", "crown", "split"]
UNLIMITED = 2**32 - 1
# By onnxverify_status.
OUTCOMES = {
    1: {"verdict": "verified"},
    2: {"verdict": "unknown", "reason": "too loose on every rung, or the model may overflow"},
    3: {"verdict": "unknown", "reason": "out of budget"},
    -7: {"verdict": "none"},
}
# As measure.c lays it out.
RESULT = struct.Struct("<QQIIIIiI")


def budget(text: str) -> int:
    if not 0 <= int(text) <= UNLIMITED:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/emulate", description=__doc__)
    parser.add_argument("onnxverify", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("region", type=Path, metavar="REGION")
    parser.add_argument("--cpu", required=True, choices=CPUS)
    parser.add_argument("--method", default="auto", choices=["auto", *RUNGS], help="the last rung")
    parser.add_argument("--ram", metavar="BYTES", help="as for export")
    parser.add_argument("--split-depth", metavar="N", help="as for export")
    parser.add_argument("--budget", type=budget, default=10**9, help="work (default: 10^9)")
    parser.add_argument("--optimization", default="s", choices=["s", "2"], help="-Os or -O2")
    parser.add_argument("--lto", action="store_true", help="build with -flto")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build in this new folder")
    return parser.parse_args()


def outward(values: list[float], rounding: str) -> list[float | None]:
    """Decimals that are bounds themselves. Twelve digits survive a double unchanged."""
    digits = Context(prec=12, rounding=rounding)
    return [
        float(digits.create_decimal_from_float(x)) if math.isfinite(x) else None for x in values
    ]


def measure(firmware: Firmware, exported: Any, work_budget: int) -> dict[str, Any]:
    output = firmware.start("measure", struct.pack("<I", work_budget))
    ticks, work, rung, _, per_million, stack, status, outputs = RESULT.unpack_from(output)
    if status not in OUTCOMES:
        raise StepFailed(f"the check returned the status {status}")
    bounds = list(struct.unpack_from(f"<{2 * outputs}f", output, RESULT.size))
    code_bytes = footprint.flash_bytes(firmware.image("check"))
    return {
        **OUTCOMES[status],
        "rung": RUNGS[rung],
        "work": work,
        "instructions": round(ticks * 10**6 / per_million),
        "flash_bytes": code_bytes + exported["flash_bytes"],
        "code_bytes": code_bytes,
        "code_bytes_of_every_call": footprint.flash_bytes(firmware.image("everything")),
        "ram_bytes": exported["ram_bytes"],
        "stack_bytes": stack,
        "stack_bound_bytes": max(
            footprint.stack_bound(firmware.image(name)) for name in ["everything", "measure"]
        ),
        "lower": outward(bounds[:outputs], ROUND_FLOOR),
        "upper": outward(bounds[outputs:], ROUND_CEILING),
    }


def emulate(arguments: argparse.Namespace, folder: Path) -> dict[str, Any]:
    given = {"--method": arguments.method, "--ram": arguments.ram}
    given["--split-depth"] = arguments.split_depth
    options = [f"{name}={value}" for name, value in given.items() if value is not None]
    firmware = Firmware(folder, arguments.cpu)
    exported = firmware.export(arguments.onnxverify, arguments.model, arguments.region, *options)
    lto = "true" if arguments.lto else "false"
    firmware.build(
        [HERE / "measure.c"], f"-Doptimization={arguments.optimization}", f"-Db_lto={lto}"
    )
    return measure(firmware, exported, arguments.budget)


def main() -> int:
    arguments = parse_arguments()
    try:
        with tempfile.TemporaryDirectory() as scratch:
            result = emulate(arguments, arguments.keep or Path(scratch) / "firmware")
    except (StepFailed, OSError) as error:
        reason = str(error)
        print(f"error: {reason}", file=sys.stderr)
        result = {"verdict": "error", "reason": reason}
    print(json.dumps(result))
    return {"error": 2, "unknown": 3}.get(result["verdict"], 0)


if __name__ == "__main__":
    sys.exit(main())
