"""--report, through the executable that the environment variable ONNXVERIFY names."""

import json
import os
import subprocess
import tempfile
import unittest
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

import protos

MODELS = Path(__file__).resolve().parents[2] / "models"


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.text = Counter(), set(), ""
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags[tag] += 1
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data + " "


class Reports(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_command(self, model, region, report):
        command = [os.environ["ONNXVERIFY"], model, region, "--json", "--report", report]
        return json.loads(subprocess.run(command, capture_output=True, check=False).stdout)

    def report(self, model, region, verdict):
        file = self.folder / "report.html"
        self.assertEqual(self.run_command(model, region, file)["verdict"], verdict)
        page = Page(file.read_text(encoding="utf-8"))
        self.assertFalse(page.tags["script"] or {"src", "href"} & page.attributes)
        return page

    def relu_report(self, shape, name="y", claim="prove y[0] <= 0.5"):
        nodes = [protos.node("Relu", ["x"], name)]
        model, region = self.folder / "relu.onnx", self.folder / "region.txt"
        model.write_bytes(protos.model(nodes, protos.port("x", shape), protos.port(name, shape)))
        region.write_text(f"lower -1\nupper 1\n{claim}\n", encoding="utf-8")
        return self.report(model, region, "violated")

    def test_a_proof_shows_its_chain_bounds_limits_widths_and_budget(self):
        text = self.report(MODELS / "positive.onnx", MODELS / "positive.txt", "verified").text
        for part in ("VERIFIED", "every float32", "1.90399", " 2.3 ", "Width by", "is within"):
            self.assertIn(part, text)
        self.assertNotIn("Masks", text)

    def test_masks_are_drawn(self):
        page = self.report(MODELS / "causal_attention.onnx", MODELS / "tokens.txt", "none")
        self.assertIn("A hard mask", page.text)
        self.assertEqual(page.tags["figure"], 1)

    def test_a_counterexample_is_drawn_as_its_shape_suggests(self):
        # Each signal has two lines, and a picture comes as centre, counterexample and difference.
        for shape, figures, lines in (
            ([1, 5], 0, 0),
            ([1, 100], 1, 2),
            ([1, 144], 4, 2),
            ([1, 3, 50], 3, 6),
            ([1, 50, 2], 2, 4),
            ([1, 1, 8, 8], 3, 0),
            ([1, 3, 9, 70], 3, 0),
            ([1, 9, 7, 3], 3, 0),
            ([1, 6, 6, 6], 1, 2),
        ):
            with self.subTest(shape):
                tags = self.relu_report(shape).tags
                self.assertEqual((tags["figure"], tags["polyline"]), (figures, lines))

    def test_names_and_comments_stay_text(self):
        name = "</td><b title='&amp;'>"
        page = self.relu_report([1, 2], name, "prove y[0] <= 0.5  # </pre><i>")
        self.assertIn(name + "[0]", page.text)
        self.assertFalse(page.tags["b"] or page.tags["i"])

    def test_a_bad_name_is_refused_and_overwrites_nothing(self):
        kept = self.folder / "model.onnx"
        kept.write_bytes(b"kept")
        for path, cause in ((kept, ".html"), (self.folder / "none/report.html", "no folder")):
            answer = self.run_command(MODELS / "positive.onnx", MODELS / "positive.txt", path)
            self.assertIn(cause, answer["reason"])
        self.assertEqual(kept.read_bytes(), b"kept")


if __name__ == "__main__":
    unittest.main()
