"""Runs each `console` block of a page. Usage: test_manual.py ONNXVERIFY PAGE

The output must be what the page shows, where a line `...` stands for any lines. Spacing may differ,
and so may numbers in their last places, since kernels vary with the processor.
"""

import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NUMBER = re.compile(r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)")


def same_line(shown, printed):
    left, right = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    return left[::2] == right[::2] and all(
        math.isclose(float(a), float(b), rel_tol=0.01, abs_tol=1e-5)
        for a, b in zip(left[1::2], right[1::2], strict=True)
    )


def matches(shown, printed):
    if not shown:
        return not printed
    if shown[0].strip() == "...":
        return any(matches(shown[1:], printed[start:]) for start in range(len(printed) + 1))
    return bool(printed) and same_line(shown[0], printed[0]) and matches(shown[1:], printed[1:])


def examples(page):
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for example in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = example.splitlines()
            yield command, shown


def make_checkout(folder, onnxverify):
    """What the commands see of a checkout, with everything already built."""
    (folder / "tools").mkdir()
    (folder / "models").symlink_to(ROOT / "models")
    (folder / "tools/emulate").symlink_to(ROOT / "tools/emulate")
    (folder / "tools/run").symlink_to(onnxverify)


def main(onnxverify, page):
    path = f"{onnxverify.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "ONNXVERIFY": str(onnxverify)}
    passed = []
    with tempfile.TemporaryDirectory() as folder:
        make_checkout(Path(folder), onnxverify)
        for command, shown in examples(page.read_text(encoding="utf-8")):
            done = subprocess.run(
                command, shell=True, cwd=folder, env=environment, capture_output=True, text=True
            )
            passed.append(done.returncode in (0, 1, 3) and matches(shown, done.stdout.splitlines()))
            if not passed[-1]:
                print(f"$ {command}\n{done.stdout}{done.stderr}exit status {done.returncode}\n")
    print(f"{sum(passed)} of {len(passed)} commands print what {page.name} shows")
    return 0 if passed and all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).resolve() for argument in sys.argv[1:])))
