"""The installed files, and the example consumers. The environment variable BUILD names a build."""

import os
import shutil
import subprocess
import tempfile
import tomllib
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD"])
WINE = [ROOT / "models/wine.onnx", ROOT / "models/wine.txt"]


def run(*command, **environment):
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


class Installed(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.tree = cls.folder / "tree"
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", cls.tree)
        (cls.command,) = cls.tree.rglob("bin/onnxverify")

    def installed(self, name):
        (path,) = self.tree.rglob(name)
        return path

    def test_a_program_finds_the_library_by_pkg_config(self):
        build, libraries = self.folder / "library", self.installed("onnxverify.pc").parent
        found = {"PKG_CONFIG_LIBDIR": libraries, "PKG_CONFIG_SYSROOT_DIR": self.tree}
        run("meson", "setup", build, ROOT / "examples/library", **found)
        run("ninja", "-C", build)
        self.assertEqual(run(build / "wine", WINE[0], LD_LIBRARY_PATH=libraries.parent), "proved\n")

    def test_the_core_builds_as_a_subproject_with_no_other_library(self):
        source, build = self.folder / "core", self.folder / "core/build"
        shutil.copytree(ROOT / "examples/core", source)
        (source / "subprojects").mkdir()
        (source / "subprojects/onnxverify").symlink_to(ROOT)
        log = run("meson", "setup", build, source, "-Ddebug=false", PKG_CONFIG_LIBDIR=source)
        self.assertNotIn("proto", log)
        run("ninja", "-C", build, "-j2")
        run(self.command, "export", *WINE, "--out", self.folder / "wine")
        reading = WINE[1].read_text(encoding="utf-8").split("\ncenter")[1].splitlines()[0].split()
        answer = run(build / "check_reading", self.folder / "wine/plan.bin", *reading)
        self.assertEqual(answer, "proved\n")

    @unittest.skipUnless(os.environ.get("PYTHONPATH_OF_BUILD"), "the Python package is not built")
    def test_the_files_that_a_wheel_takes_are_the_whole_package_and_the_command(self):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
        tags, wheel = project["tool"]["meson-python"]["args"]["install"], self.folder / "wheel"
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", wheel, *tags)
        built = Path(os.environ["PYTHONPATH_OF_BUILD"], "onnxverify").iterdir()
        self.assertEqual(
            {path.name for path in wheel.rglob("*") if path.is_file() and path.suffix != ".pyc"},
            {path.name for path in built if path.is_file()} | {"onnxverify"},
        )

    def test_the_man_page_has_commands_and_options(self):
        page = self.installed("onnxverify.1").read_text(encoding="utf-8").replace("\\-", "-")
        for part in ("onnxverify export MODEL REGION --out DIR", "--timeout SECONDS"):
            self.assertIn(part, page)

    def test_bash_completes_commands_options_and_choices(self):
        script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                    _onnxverify "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}" """
        for words, expected in (
            (["insp"], "inspect"),
            (["a.onnx", "--time"], "--timeout"),
            (["a.onnx", "--method", "al"], "alpha-crown"),
            (["export", "--method", "r"], "rows"),
        ):
            offered = run("bash", "-c", script, self.installed("*.bash"), "onnxverify", *words)
            self.assertEqual(offered.strip(), expected)


if __name__ == "__main__":
    unittest.main()
