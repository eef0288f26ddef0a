"""Runs clang-tidy on every source in a Meson build folder. Usage: tidy.py BUILD [FOLDER...]

Most of clang-tidy's time goes on library headers, so sources with the same options are checked as
one translation unit. Those whose private names clash with an earlier source's go into another.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KEPT_OPTION = re.compile(r"-(I|isystem|D|U|std=|m|fno-exceptions|fno-rtti)")
ERROR = re.compile(r"^(.+?):\d+:\d+: error: ", re.MULTILINE)

# Highway includes the main file again for each instruction set, and doctest's runner is a macro
# that must precede its header, so neither can share a translation unit.
STANDS_ALONE = re.compile(r"HWY_TARGET_INCLUDE|DOCTEST_CONFIG_IMPLEMENT")

Options = tuple[str, ...]


def read_groups(build: Path, folders: list[Path]) -> list[tuple[Options, list[Path]]]:
    groups: dict[tuple[Options, Path | None], list[Path]] = defaultdict(list)
    seen = set()
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        source = (build / entry["file"]).resolve()
        is_ours = not any(map(source.is_relative_to, (build, ROOT / "subprojects")))
        if source in seen or not is_ours or not any(map(source.is_relative_to, folders)):
            continue
        seen.add(source)
        words = shlex.split(entry["command"])
        options = tuple(word for word in words if KEPT_OPTION.match(word))
        alone = STANDS_ALONE.search(source.read_text(encoding="utf-8"))
        groups[options, source if alone else None].append(source)
    return [(options, sources) for (options, _), sources in groups.items()]


def tidy(
    build: Path, options: Options, sources: list[Path], *flags: str
) -> subprocess.CompletedProcess[str]:
    with tempfile.NamedTemporaryFile("w", suffix=sources[0].suffix, encoding="utf-8") as unit:
        unit.writelines(f'#include "{source}"  // NOLINT\n' for source in sources)
        unit.flush()
        command = [
            "clang-tidy",
            "--quiet",
            f"--config-file={ROOT / '.clang-tidy'}",
            *flags,
            unit.name if len(sources) > 1 else str(sources[0]),
            "--",
            *options,
            "-w",  # Warnings are the build's job.
            "-ferror-limit=0",
        ]
        return subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)


def compatible(build: Path, options: Options, sources: list[Path]) -> list[Path]:
    """Some of the sources, at least one, that compile together."""
    while len(sources) > 1:
        parsed = tidy(build, options, sources, "--checks=-*,misc-unused-alias-decls")
        if parsed.returncode == 0:
            break
        blamed = {(build / name).resolve() for name in ERROR.findall(parsed.stdout)}
        rest = [source for source in sources if source not in blamed]
        sources = rest if 0 < len(rest) < len(sources) else sources[: len(sources) // 2]
    return sources


def check(build: Path, options: Options, sources: list[Path]) -> bool:
    passed = True
    while sources:
        together = compatible(build, options, sources)
        result = tidy(build, options, together)
        if result.returncode != 0:
            passed = False
            print(result.stdout or result.stderr, flush=True)
        sources = [source for source in sources if source not in together]
    return passed


def main(build: Path, folders: list[Path]) -> int:
    groups = sorted(read_groups(build, folders), key=lambda group: -len(group[1]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda group: check(build, *group), groups))
    print(f"clang-tidy checked {sum(len(sources) for _, sources in groups)} sources")
    return 0 if results and all(results) else 1


if __name__ == "__main__":
    build_folder, *chosen = (Path(argument).resolve() for argument in sys.argv[1:])
    sys.exit(main(build_folder, chosen or [ROOT]))
