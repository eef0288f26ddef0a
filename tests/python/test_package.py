"""The Python package, from the build folder or wherever it is installed."""

import gzip
import os
import pickle
import re
import signal
import struct
import tempfile
import threading
import types
import unittest
from pathlib import Path

import numpy as np
import protos
from onnxverify import Error, Model, Region

ROOT = Path(__file__).resolve().parents[2]
MODELS = ROOT / "models"
POSITIVE = MODELS / "positive.onnx"
READING = [0.5, 0.8]


def copied(value):
    return pickle.loads(pickle.dumps(value))


def endless_problem():
    """A network minus a shuffled copy of itself: nothing refutes y <= 0.01, and no search ends."""
    random = np.random.default_rng(0)
    first, second, order = random.normal(size=(60, 200)), random.normal(size=200), np.arange(200)
    random.shuffle(order)
    tensors = [
        protos.tensor("a", [60, 400], np.hstack([first, first[:, order]]).ravel()),
        protos.tensor("b", [400, 1], np.hstack([second, -second[order]]) / 100),
    ]
    nodes = [
        protos.node("MatMul", ["x", "a"], "sums"),
        protos.node("Relu", ["sums"], "active"),
        protos.node("MatMul", ["active", "b"], "y"),
    ]
    content = protos.model(nodes, protos.port("x", [1, 60]), protos.port("y", [1, 1]), tensors)
    return Model(content), Region.around(np.zeros(60), 1, "prove y[0] <= 0.01")


class Calls(unittest.TestCase):
    def setUp(self):
        self.model = Model(POSITIVE)

    def test_paths_bytes_and_protos_give_the_same_bounds(self):
        proto = types.SimpleNamespace(SerializeToString=POSITIVE.read_bytes)
        for source in (POSITIVE, str(POSITIVE), POSITIVE.read_bytes(), proto):
            result = Model(source).verify(MODELS / "positive.txt")
            self.assertTrue(result.verified)
            self.assertTrue(1.904 - 1e-5 < result.lower[0] <= 1.904)
            self.assertTrue(2.256 <= result.upper[0] < 2.256 + 1e-5)

    def test_every_way_to_give_a_box_agrees(self):
        expected = self.model.bounds(Region.from_text("lower 0.25 0.75\nupper 0.75 1.25"))
        for region in (
            Region.around([0.5, 1], 0.25),
            Region.around(np.array([[0.5, 1]], ">f4"), [0.25, 0.25]),
            Region.around(np.array([1, 9, 0.5])[::-2], np.float16(0.25)),
            Region.between([0.25, 0.75], (0.75, 1.25)),
        ):
            result = self.model.bounds(region)
            self.assertEqual(result.verdict, "none")
            self.assertEqual([*result.lower, *result.upper], [*expected.lower, *expected.upper])

    def test_a_counterexample_replays_and_a_result_is_no_boolean(self):
        result = self.model.verify(Region.around(READING, 0.1, "prove y[0] <= 2.2"))
        self.assertEqual((result.verdict, result.verified), ("violated", False))
        found = result.counterexample
        np.testing.assert_array_equal(self.model.evaluate(found.input), found.output)
        self.assertGreater(found.output[0], 2.2)
        self.assertRaises(TypeError, bool, result)

    def test_options_reach_the_search(self):
        model, region = Model(MODELS / "absolute.onnx"), MODELS / "absolute.txt"
        self.assertEqual(model.verify(region, method="ibp").verdict, "unknown")
        for method in ("crown", "alpha-crown", "auto"):
            self.assertTrue(model.verify(region, method=method, arithmetic="ieee").verified)
        self.assertEqual(model.bounds(region, method="second-order").method, "second-order bounds")
        real, rounded = (model.bounds(region, semantics=each) for each in ("real", "float32"))
        self.assertLess(real.upper[0], rounded.upper[0])
        model, region = endless_problem()
        self.assertIn("out of time", model.verify(region, timeout=0.05).reason)

    def test_a_batch_keeps_its_order_and_each_box_its_claim(self):
        claims = [f"prove y[0] <= {limit}" for limit in (2.3, 2.2, 3)]
        centers = np.tile(READING, (3, 1))
        for regions in (
            Region.around_each(centers, 0.1, claims),
            Region.between_each(centers - 0.1, centers + 0.1, claims),
        ):
            verdicts = [result.verdict for result in self.model.verify_each(regions, jobs=2)]
            self.assertEqual(verdicts, ["verified", "violated", "verified"])

    def test_budget_masks_and_radius_come_through(self):
        budget = self.model.budget(MODELS / "positive.txt")
        self.assertTrue(0 < budget.error[0] < 1e-5)
        self.assertGreater(budget.layers[0].rounding, 0)

        report = Model(MODELS / "causal_attention.onnx").masks(causal_axis=1)
        self.assertTrue(report.verified and report.assumes_finite)
        self.assertEqual(report.masks[0][1:3], ("hard", "causal"))
        leak = Model(MODELS / "leaky_attention.onnx").masks(MODELS / "tokens.txt", 1).leak
        self.assertGreater(leak.input_position, leak.output_position)

        # y is 2.08 at the centre, and grows by 0.176 with each multiple.
        (radius,) = copied(self.model.radius(MODELS / "positive.txt"))
        self.assertTrue(1.2 < radius.proved <= 1.25 <= radius.refuted < 1.3)

    def test_bad_input_is_refused_with_its_cause(self):
        model, box = self.model, Region.around(READING, 0.1)
        for error, cause, call in (
            (Error, "missing.onnx", lambda: Model("missing.onnx")),
            (Error, "model", lambda: Model(b"not a model")),
            (TypeError, "ModelProto", lambda: Model(3)),
            (Error, "3", lambda: model.verify(Region.around([1, 2, 3], 0.1))),
            (Error, "NaN", lambda: model.verify(Region.around([1, np.nan], 0.1))),
            (Error, "region:1", lambda: model.verify(Region.around(READING, 0, "prove y[5] < 0"))),
            (Error, "region:1", lambda: model.verify_each([box, Region.from_text("centre?")])),
            (TypeError, "complex", lambda: Region.around([1j, 2], 0.1)),
            (ValueError, "fits", lambda: Region.around([[1], [2]], [1, 2])),
            (ValueError, "row for each", lambda: Region.around_each(READING, 0.1)),
            (ValueError, "statements for 2", lambda: Region.around_each([READING], 0, ["", ""])),
            (ValueError, "method", lambda: model.verify(box, method="guess")),
            (ValueError, "timeout", lambda: model.verify(box, timeout=float("nan"))),
            (TypeError, "time_out", lambda: model.verify(box, time_out=1)),
        ):
            with self.subTest(cause), self.assertRaisesRegex(error, cause):
                call()

    def test_the_manual_runs(self):
        page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
        blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(ROOT)
        names = {}
        for block in blocks:
            if not re.search("torch|dask", block):
                exec(block, names)
        self.assertEqual(len(names["results"]), 100)


class Pickles(unittest.TestCase):
    def test_models_regions_results_and_errors_survive(self):
        region = copied(Region.around(READING, 0.1, "prove y[0] <= 2.2"))
        result = copied(Model(POSITIVE.read_bytes())).verify(region)
        again = copied(result)
        self.assertEqual((again.verdict, again.margin), ("violated", result.margin))
        np.testing.assert_array_equal(again.counterexample.input, result.counterexample.input)
        self.assertIsInstance(copied(Error("message")), Error)

    def test_a_model_outlives_its_gzip_file_and_external_data(self):
        content = protos.model(
            [protos.node("Mul", ["x", "gain"], "y")],
            protos.port("x", [1, 1]),
            protos.port("y", [1, 1]),
            [protos.tensor("gain", [1], file="data/gain.bin")],
        )
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "data").mkdir()
            Path(folder, "data/gain.bin").write_bytes(struct.pack("<f", 3))
            Path(folder, "gain.onnx.gz").write_bytes(gzip.compress(content))
            model = Model(Path(folder, "gain.onnx.gz"))
        self.assertEqual(list(copied(copied(model)).evaluate([2])), [6])


class Interrupts(unittest.TestCase):
    def test_ctrl_c_ends_a_search_and_a_batch(self):
        self.addCleanup(
            signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler)
        )
        model, region = endless_problem()
        for call in (
            lambda: model.verify(region, timeout=1e6, threads=1),
            lambda: model.verify_each([region] * 5, jobs=2, timeout=1e6),
        ):
            # The timer is Python code, so it fires only if the search has released the GIL.
            with self.assertRaises(KeyboardInterrupt):
                threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
                call()
        self.assertTrue(Model(POSITIVE).verify(MODELS / "positive.txt").verified)


class Files(unittest.TestCase):
    def setUp(self):
        self.model = Model(POSITIVE)
        self.region = Region.around(READING, 0.1, "prove y[0] <= 2.3")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def test_a_certificate_holds_for_its_own_region_alone_also_after_pickling(self):
        result, certificate = copied(self.model).certify(self.region)
        self.assertTrue(result.verified)
        self.assertTrue(self.model.check(certificate, self.region).verified)
        wider = self.model.check(certificate, Region.around(READING, 0.2, "prove y[0] <= 2.3"))
        self.assertEqual(wider.verdict, "unknown")
        self.assertTrue(wider.broken)
        self.assertRaises(Error, self.model.check, b"nonsense", self.region)
        self.assertIsNone(self.model.certify(Region.around(READING, 0.1))[1])

    def test_a_report_is_written(self):
        self.assertTrue(self.model.report(self.region, self.folder / "page.html").verified)
        self.assertIn("VERIFIED", (self.folder / "page.html").read_text(encoding="utf-8"))

    def test_an_export_takes_its_options(self):
        small = self.model.export(self.region, self.folder / "small", method="ibp")
        self.assertEqual(small.flash_bytes, (self.folder / "small/plan.bin").stat().st_size)
        self.assertLess(small.ram_bytes, self.model.export(self.region, self.folder / "all")[1])
        self.assertRaises(Error, self.model.export, self.region, self.folder / "none", ram=1)


if __name__ == "__main__":
    unittest.main()
