#!/usr/bin/env python3
"""Certify and check each instance of some lists, and print a table row for each list."""

import argparse
import csv
import json
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Proof:
    size_bytes: int
    plain_seconds: float
    certifying_seconds: float
    check_seconds: float


def instances(listing: Path) -> Iterator[list[str]]:
    """The model and the property of each row. Either may be there with .gz added."""
    with listing.open(newline="") as rows:
        for row in filter(None, csv.reader(rows)):
            paths = [listing.parent / name for name in row[:2]]
            yield [str(path) if path.exists() else f"{path}.gz" for path in paths]


def run(*command: str) -> tuple[str, float]:
    """The verdict on one thread, and the processor time of the whole process."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*command, "--json", "--threads", "1"], capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return json.loads(done.stdout)["verdict"], seconds


def time_both(program: str, files: list[str], file: Path) -> tuple[float, float]:
    """Without a certificate, and with a new one: ext4 flushes a file that replaces another."""
    file.unlink()
    return run(program, *files)[1], run(program, *files, "--certificate", str(file))[1]


def measure(listing: Path, program: str, timeout: str, repeats: int, file: Path) -> str:
    verdicts = []
    proofs = []
    for files in instances(listing):
        verdict, _ = run(program, *files, "--timeout", timeout, "--certificate", str(file))
        verdicts.append(verdict)
        if verdict not in ("verified", "violated"):
            continue
        checked, check_seconds = run(program, "check", str(file), *files)
        if checked != verdict:
            sys.exit(f"{files}: {verdict}, but check says {checked}")
        if verdict == "verified":
            times = [time_both(program, files, file) for _ in range(repeats)]
            plain, certifying = map(min, zip(*times, strict=True))
            proofs.append(Proof(file.stat().st_size, plain, certifying, check_seconds))
    sizes = [proof.size_bytes / 1000 for proof in proofs] or [0]
    plain = sum(proof.plain_seconds for proof in proofs)
    certifying = sum(proof.certifying_seconds for proof in proofs)
    cells = [
        listing.parent.name,
        *(str(verdicts.count(verdict)) for verdict in ("verified", "violated", "unknown")),
        f"{statistics.median(sizes):.1f}",
        f"{max(sizes):.1f}",
        f"{plain:.3f}",
        f"{certifying / plain - 1:.0%}" if proofs else "-",
        f"{sum(proof.check_seconds for proof in proofs):.3f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", nargs="+", type=Path, help="CSV files of model,property")
    parser.add_argument("--program", default="onnxverify")
    parser.add_argument("--timeout", default="5", help="seconds for each instance")
    parser.add_argument("--repeats", type=int, default=3, help="the quickest counts")
    options = parser.parse_args()
    print(
        "| List | Verified | Violated | Unknown | Median kB | Largest kB "
        "| Solve s | A certificate adds | Check s |\n" + "|---" * 9 + "|"
    )
    with tempfile.TemporaryDirectory() as folder:
        for listing in options.lists:
            file = Path(folder) / "proof.cert"
            row = measure(listing, options.program, options.timeout, options.repeats, file)
            print(row, flush=True)


if __name__ == "__main__":
    main()
