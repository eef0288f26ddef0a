"""Exports a model, cross-builds firmware around it, and runs that under QEMU."""

import configparser
import json
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CPUS = sorted(path.stem for path in (HERE / "cross").glob("cortex-*.ini"))


class StepFailed(Exception):
    """A command failed; the message is what it said."""


def run(*command: str | Path, given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, check=False)
    if done.returncode != 0:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        raise StepFailed(f"{Path(command[0]).name} ended with status {done.returncode}: {said}")
    return done.stdout


def emulator(cpu: str) -> list[str]:
    """The command that runs the image named after it. A nanosecond there is one instruction."""
    cross = configparser.ConfigParser()
    cross.read(HERE / "cross" / f"{cpu}.ini", encoding="utf-8")
    machine = cross["constants"]["machine"].strip("'")
    quiet = ["-display", "none", "-serial", "none", "-monitor", "none", "-nic", "none"]
    counted = ["-icount", "shift=0", "-semihosting"]
    return ["qemu-system-arm", "-M", machine, *quiet, *counted, "-kernel"]


class Firmware:
    """A copy of this folder's Meson project in `folder`, which must not exist."""

    def __init__(self, folder: Path, cpu: str) -> None:
        self.cpu = cpu
        self.folder = shutil.copytree(HERE, folder)
        self.exported = folder / "subprojects/onnxverify"

    def export(self, onnxverify: Path, model: Path, region: Path, *options: str) -> Any:
        """Returns what `export --json` prints."""
        flags = ["--json", f"--out={self.exported}", *options]
        return json.loads(run(onnxverify, "export", *flags, "--", model, region))

    def build(self, programs: Sequence[Path], *options: str) -> None:
        names = [Path(shutil.copy(program, self.folder)).name for program in programs]
        crosses = [self.cpu, "arm"] if self.cpu in CPUS else [self.cpu]
        flags = [f"--cross-file={HERE / 'cross' / name}.ini" for name in crosses]
        flags += [f"-Dprograms={','.join(names)}", *options]
        run("meson", "setup", *flags, self.folder / "build", self.folder)
        run("ninja", "--quiet", "-C", self.folder / "build")

    def image(self, name: str) -> Path:
        return self.folder / "build" / f"{name}.elf"

    def start(self, name: str, given: bytes = b"") -> bytes:
        """Runs a program on `given` as its input, and returns its output."""
        return run(*emulator(self.cpu), self.image(name), given=given)
