"""Tests that build an export folder. Usage: firmware_test.py ONNXVERIFY TEST [ARGUMENT...]"""

import json
import os
import re
import shlex
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT / "tools/firmware"))

from firmware import Firmware, emulator, run  # noqa: E402

ONNXVERIFY = Path(sys.argv[1]).resolve()
WINE = [ROOT / "models/wine.onnx", ROOT / "models/wine.txt"]
POSITIVE = [ROOT / "models/positive.onnx", ROOT / "models/positive.txt"]
CNN1D = [HERE / "models/cnn1d.onnx", HERE / "models/cnn1d.txt"]
FORBIDDEN = re.compile(
    r"_*(malloc|calloc|realloc|free|sbrk)(_r)?|_Z(nw|na|dl|da).*|__cxa_.*|_Unwind_.*|__gxx_.*"
    r"|__aeabi_(unwind.*|d.*)|__.*df\d?|(exp|log|sqrt|pow|tanh|erf|sin|cos|floor|rint|fma|fabs)f?"
)


def symbols(nm, image):
    return {line.split()[-1]: line for line in run(nm, image).decode().splitlines()}


def check_symbols(nm, image):
    found = symbols(nm, image)
    assert "onnxverify_check" in found
    assert not [name for name in found if FORBIDDEN.fullmatch(name)]


def check_monitor(firmware):
    """The example acts on the sample, and falls back on another cultivar and on NaN."""
    sample = [12.77, 2.39, 2.28, 19.5, 86, 1.39, 0.51, 0.48, 0.64, 9.9, 0.57, 1.63, 470]
    other = [14.23, 1.71, 2.43, 15.6, 127, 2.8, 3.06, 0.28, 2.29, 5.64, 1.04, 3.92, 1065]
    stream = struct.pack("<52f", *sample, *other, *sample[:-1], float("nan"), *sample)
    lines = firmware.start("monitor", stream).decode().splitlines()
    assert [line.split(":")[0] for line in lines] == ["act", "fall back", "fall back", "act"], lines


def board(folder, cpu, comparison):
    soft = "soft" in (ROOT / f"tools/firmware/cross/{cpu}.ini").read_text().split("processor")[1]
    firmware = Firmware(folder / "firmware", cpu)
    firmware.export(ONNXVERIFY, *WINE, "--all-primitives")
    (firmware.folder / "request.h").write_bytes((HERE / "request.h").read_bytes())
    programs = [HERE / "runner.c", ROOT / "examples/firmware/monitor.c"]
    programs += [] if soft else [HERE / "tuned_kernels.cpp"]
    firmware.build(programs, "-Dwerror=true", "-Donnxverify:werror=true")
    for image in ["everything", "runner", "monitor"]:
        check_symbols("arm-none-eabi-nm", firmware.image(image))
    check_monitor(firmware)
    if not soft:
        firmware.start("tuned_kernels")

    found = symbols("arm-none-eabi-nm", firmware.image("runner"))
    flash, ram, ram_end = (
        int(found[f"board_free_{name}"].split()[0], 16) for name in ["flash", "ram", "ram_end"]
    )
    loader = ["-device", f"loader,file=plan.bin,force-raw=on,addr={flash}"]
    settings = {
        "BOARD_COMMAND": shlex.join([*emulator(cpu), str(firmware.image("runner")), *loader]),
        "BOARD_RAM": str(ram_end - ram - 64),
        "BOARD_FLOAT": "soft" if soft else "hard",
    }
    command = [Path(comparison).resolve(), "--test-suite=board"]
    subprocess.run(command, cwd=folder, env=os.environ | settings, check=True)


def rv32(folder):
    firmware = Firmware(folder / "firmware", "rv32")
    firmware.export(ONNXVERIFY, *WINE, "--all-primitives")
    firmware.build([])
    check_symbols("riscv64-unknown-elf-nm", firmware.image("everything"))


def emulate(*arguments):
    os.environ["ONNXVERIFY"] = str(ONNXVERIFY)
    result = json.loads(run(ROOT / "tools/emulate", *arguments))
    print(result)
    assert result["verdict"] == "verified"
    assert 0 < result["stack_bytes"] <= result["stack_bound_bytes"] <= 1024
    return result


def footprint(_folder, method, limit):
    result = emulate(*POSITIVE, "--cpu=cortex-m4f", f"--method={method}")
    assert 1.90399 < result["lower"][0] < 1.904
    assert 2.256 < result["upper"][0] < 2.25601
    assert result["code_bytes"] <= int(limit)


def demo(_folder):
    result = emulate(*WINE, "--cpu=cortex-m0plus")
    assert result["ram_bytes"] + result["stack_bound_bytes"] <= 16 * 1024


def convolution(_folder):
    """One inference of this model by onnx2c at -O2 takes 166,720 instructions."""
    assert emulate(*CNN1D, "--cpu=cortex-m4f", "--method=ibp")["instructions"] <= 166720
    emulate(*CNN1D, "--cpu=cortex-m4f")


def folder_builds(folder):
    """On the host, with each build system that the folder's README names and that is here."""
    exported = folder / "a model"
    run(ONNXVERIFY, "export", *POSITIVE, "--out", exported, "--method=ibp")
    run("cmake", "-S", exported, "-B", folder / "cmake")
    run("cmake", "--build", folder / "cmake")
    run("meson", "setup", "--buildtype=plain", folder / "meson", exported)
    run("ninja", "-C", folder / "meson")
    command = re.search(r"```sh\n(.*)\n```", (exported / "README.md").read_text())[1]
    subprocess.run(command, shell=True, cwd=exported, check=True)
    for built in [folder / "cmake", folder / "meson", exported]:
        assert run(built / "example") == b"proved\n"
    assert json.loads((exported / "library.json").read_text())["build"]["srcDir"] == "src"

    # A debug build leaves the assembly the fewest registers.
    run(ONNXVERIFY, "export", *POSITIVE, "--out", exported)
    debug = ["-mfloat-abi=hard", "-O0", "-std=c++20", "-S", "-o", folder / "debug.s"]
    debug += [f"-I{exported / name}" for name in ["include", "src"]]
    for cpu in ["cortex-m4", "cortex-m55"]:
        run("arm-none-eabi-g++", f"-mcpu={cpu}", *debug, exported / "src/onnxverify.cpp")

    (folder / "mine").mkdir()
    (folder / "mine/CMakeLists.txt").write_text("mine")
    command = [ONNXVERIFY, "export", *POSITIVE, "--out", folder / "mine"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 2
    assert [path.read_text() for path in (folder / "mine").iterdir()] == ["mine"]


if __name__ == "__main__":
    tests = {
        test.__name__: test for test in [board, rv32, footprint, demo, convolution, folder_builds]
    }
    with tempfile.TemporaryDirectory() as scratch:
        tests[sys.argv[2]](Path(scratch), *sys.argv[3:])
