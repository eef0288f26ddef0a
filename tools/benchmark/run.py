#!/usr/bin/env python3
"""Measures onnxverify and rewrites the tables of docs/performance.md.

A suite is a VNN-COMP folder with instances.csv, and with quick.csv for a sample of it. The tables
`crown` and `alpha-crown` time auto_LiRPA in the same run, so it must be importable, with PyTorch.
`verdicts` and `counts` read peer_verdicts.csv and expected.csv from each suite. `avx2` builds the
program again without AVX-512.
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from scale import scale_table, sgemm_table

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
PAGE = ROOT / "docs/performance.md"
SOLVED = ("verified", "violated")
Key = tuple[str, str]
Table = list[list[str]]


def batch(program: Path, listing: Path, *options: str) -> dict[Key, dict[str, Any]]:
    keys = [(row[0], row[1]) for row in csv.reader(listing.read_text().splitlines())]
    lines = subprocess.check_output([str(program), "batch", str(listing), "--json", *options])
    return dict(zip(keys, map(json.loads, lines.splitlines()), strict=True))


def warm_seconds(program: Path, suite: Path, method: str) -> dict[Key, float]:
    """As the peer is timed: after one untimed run of each model in the same process."""
    rows = [(row[0], row[1]) for row in csv.reader((suite / "quick.csv").read_text().splitlines())]
    keys: list[Key] = []
    for key in rows:
        keys += [key] * (1 if any(key[0] == model for model, _ in keys) else 2)
    with tempfile.TemporaryDirectory() as scratch:
        listing = Path(scratch, "warm.csv")
        with listing.open("w") as file:
            csv.writer(file).writerows([(suite / name).resolve() for name in key] for key in keys)
        lines = subprocess.check_output([str(program), "batch", str(listing), "--method", method])
    answers = map(json.loads, lines.splitlines())
    return {key: answer["solve_seconds"] for key, answer in zip(keys, answers, strict=True)}


def rows_of(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(text.splitlines()))


def total_seconds(rows: list[dict[str, str]]) -> float:
    return sum(float(row["seconds"]) for row in rows)


def peer_bounds(suite: Path, method: str, every: int) -> list[dict[str, str]]:
    """auto_LiRPA, in the mode for convolutions that the suite records as its faster one."""
    recorded = rows_of((suite / "peer_bounds.csv").read_text())
    modes = [row["conv"] for row in recorded if row["method"] == method]
    if not modes:
        return []
    command = [sys.executable, str(HERE / "lirpa_bounds.py"), str(suite / "quick.csv"), method]
    options = ["--conv", modes[0], "--every", str(every)]
    return rows_of(subprocess.check_output([*command, *options], text=True))


def bounds_table(args: argparse.Namespace, method: str) -> Table:
    table = [["Suite", "Instances", "Proved (peer)", "Looser", "ms each", "Peer ms", "Ratio"]]
    table[0].append("Ratio, warm")
    ratios = []
    for suite in args.suites:
        peer = peer_bounds(suite, method, args.every)
        if not peer:
            continue
        answers = batch(args.program, suite / "quick.csv", "--method", method)
        ours = [answers[row["model"], row["property"]] for row in peer]
        theirs = [float(row["margin"]) for row in peer]
        looser = sum(
            a["margin"] is None or a["margin"] < m - 0.03 * abs(m) - 0.01
            for a, m in zip(ours, theirs, strict=True)
        )
        proved = f"{sum(a['verdict'] == 'verified' for a in ours)} ({sum(m > 0 for m in theirs)})"
        seconds = sum(a["solve_seconds"] for a in ours)
        warm = warm_seconds(args.program, suite, method)
        again = sum(warm[row["model"], row["property"]] for row in peer)
        ratios.append([total_seconds(peer) / s for s in (seconds, again)])
        times = [f"{1e3 * s / len(peer):.3f}" for s in (seconds, total_seconds(peer))]
        gains = [f"{ratio:.1f}" for ratio in ratios[-1]]
        table.append([suite.name, str(len(peer)), proved, str(looser), *times, *gains])
    means = [f"{statistics.geometric_mean(column):.1f}" for column in zip(*ratios, strict=True)]
    return [*table, ["Geometric mean", *[""] * 5, *means]]


def verdicts_table(args: argparse.Namespace) -> Table:
    table = [["Suite", "Instances", "Solved", "Peers together", "Seconds", "Peer seconds", "Ratio"]]
    for suite in args.suites:
        answers = batch(args.program, suite / "quick.csv", "--timeout", str(args.timeout))
        peer: dict[Key, float] = {}
        for row in rows_of((suite / "peer_verdicts.csv").read_text()):
            key = row["model"], row["property"]
            if row["verdict"] in ("sat", "unsat") and key in answers:
                peer[key] = min(float(row["solve_seconds"]), peer.get(key, float("inf")))
        solved = {key for key, answer in answers.items() if answer["verdict"] in SOLVED}
        ours = sum(answers[key]["solve_seconds"] for key in solved & peer.keys())
        theirs = sum(peer[key] for key in solved & peer.keys())
        counts = [str(len(part)) for part in (answers, solved, peer)]
        table.append([suite.name, *counts, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.0f}"])
    return table


def counts_table(args: argparse.Namespace) -> Table:
    table = [["Suite", "Instances", "Solved in 2 s", f"In {args.timeout:g} s", "Winner"]]
    table[0] += ["Left open by all, solved here", "Contradicted"]
    for suite in args.suites:
        answers = batch(args.program, suite / "instances.csv", "--timeout", str(args.timeout))
        rows = rows_of((suite / "expected.csv").read_text())
        known = {(row["model"], row["property"]): row["verdict"] for row in rows}
        solved = {key: answer for key, answer in answers.items() if answer["verdict"] in SOLVED}
        pairs = [(answer["verdict"], known[key]) for key, answer in solved.items()]
        counts = [
            len(answers),
            sum(a["load_seconds"] + a["solve_seconds"] <= 2 for a in solved.values()),
            len(solved),
            sum(bool(row["winner_seconds"]) for row in rows),
            sum(theirs == "open" for _, theirs in pairs),
            sum(pair in (("verified", "sat"), ("violated", "unsat")) for pair in pairs),
        ]
        table.append([suite.name, *map(str, counts)])
    totals = [str(sum(int(row[column]) for row in table[1:])) for column in range(1, 7)]
    return [*table, ["All", *totals]]


def avx2_table(args: argparse.Namespace) -> Table:
    folder = ROOT / "build-avx2"
    if not (folder / "build.ninja").exists():
        setup = ["meson", "setup", "-Davx512=false", "-Dtests=disabled", str(folder), str(ROOT)]
        subprocess.run(setup, check=True, stdout=sys.stderr)
    subprocess.run(["ninja", "-C", str(folder), "onnxverify"], check=True, stdout=sys.stderr)
    slowdowns = []
    for suite in args.suites:
        # By turns, and the quickest of three for each.
        runs = [
            batch(program, suite / "quick.csv", "--method", "crown").values()
            for program in (args.program, folder / "onnxverify") * 3
        ]
        seconds = [sum(answer["solve_seconds"] for answer in run) for run in runs]
        slowdowns.append(f"{min(seconds[1::2]) / min(seconds[::2]):.1f}")
    return [[suite.name for suite in args.suites], slowdowns]


TABLES: dict[str, Callable[[argparse.Namespace], Table]] = {
    "crown": lambda args: bounds_table(args, "crown"),
    "alpha-crown": lambda args: bounds_table(args, "alpha-crown"),
    "verdicts": verdicts_table,
    "counts": counts_table,
    "scale": lambda args: scale_table(args.program),
    "sgemm": lambda args: sgemm_table(args.program),
    "avx2": avx2_table,
}


def publish(name: str, table: Table) -> None:
    lines = [table[0], ["---"] * len(table[0]), *table[1:]]
    text = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    print(f"{name}\n{text}", flush=True)
    between = re.compile(rf"(?<=<!-- {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    PAGE.write_text(between.sub(lambda _: text, PAGE.read_text(), count=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", type=Path, nargs="*")
    parser.add_argument("--tables", default=",".join(TABLES), help="default: %(default)s")
    parser.add_argument("--timeout", type=float, default=60, help="for each verdict")
    parser.add_argument("--every", type=int, default=1, help="time the peer on each Nth instance")
    parser.add_argument("--program", type=Path, default=ROOT / "build/onnxverify")
    args = parser.parse_args()
    for name in args.tables.split(","):
        publish(name, TABLES[name](args))


if __name__ == "__main__":
    main()
