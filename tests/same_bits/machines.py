"""Same-bits tests that need more than one command. Usage: machines.py ONNXVERIFY TEST [ARGUMENT]"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT / "tools/firmware"))

from firmware import Firmware, emulator  # noqa: E402

ONNXVERIFY = Path(sys.argv[1]).resolve()
RUNS = [
    ("models/wine", "ibp"),
    ("models/wine", "alpha-crown"),
    ("models/wine", "auto"),
    ("models/wine", "second-order"),
    ("tests/device/models/cnn1d", "crown"),
    ("tests/device/models/cnn1d", "auto"),
    ("tests/device/models/transformer", "ibp"),
]


def soft_float(comparison):
    with tempfile.TemporaryDirectory() as scratch:
        firmware = Firmware(Path(scratch) / "firmware", "cortex-m3")
        wine = [ROOT / "models/wine.onnx", ROOT / "models/wine.txt"]
        firmware.export(ONNXVERIFY, *wine, "--all-primitives")
        firmware.build([HERE / "driver.c"])
        driver = shlex.join([*emulator("cortex-m3"), str(firmware.image("driver"))])
        subprocess.run(
            [Path(comparison).resolve()], env=os.environ | {"DRIVER": driver}, check=True
        )


def answer(launcher, threads, name, method):
    files = [ROOT / f"{name}.onnx", ROOT / f"{name}.txt"]
    options = ["--arithmetic=ieee", f"--method={method}", f"--threads={threads}", "--timeout=500"]
    command = [*launcher, ONNXVERIFY, *files, *options, "--json"]
    found = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    assert found["lower"], found
    return {key: value for key, value in found.items() if not key.endswith("_seconds")}


def simd_levels():
    """The whole command on this processor, on one with SSE2 alone and on one with AVX2 and FMA."""
    for name, method in RUNS:
        expected = answer([], 1, name, method)
        assert answer([], 3, name, method) == expected, (name, method)
        for cpu in ["qemu64", "Haswell"]:
            found = answer(["qemu-x86_64", "-cpu", cpu], 1, name, method)
            assert found == expected, (name, method, cpu)


if __name__ == "__main__":
    {"soft_float": soft_float, "simd_levels": simd_levels}[sys.argv[2]](*sys.argv[3:])
