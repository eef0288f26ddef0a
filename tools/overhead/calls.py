"""Times one call from Python, from an array to a result, beside the same call from C++."""

import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
from onnxverify import Model, Region

PATH = Path(__file__).resolve().parents[2] / "models/positive.onnx"

model, reading = Model(PATH), np.array([0.5, 0.8])
native = float(subprocess.check_output([sys.argv[1], PATH]))
timer = timeit.Timer(lambda: model.verify(Region.around(reading, 0.1, "prove y[0] <= 2.3")))
python = min(timer.repeat(repeat=200, number=100)) / 100 * 1e6
print(f"C++ {native:.1f} us, Python {python:.1f} us: {python - native:.1f} us more")
