"""Counts the results in Meson's testlog.json. A doctest program counts once for each case."""

import json
import re
import sys
from pathlib import Path

DOCTEST_SUMMARY = re.compile(r"test cases: *\d+ \| *(\d+) passed \| *(\d+) failed")


def main(log: Path) -> int:
    passed = failed = skipped = 0
    for line in log.read_text(encoding="utf-8").splitlines():
        test = json.loads(line)
        summary = DOCTEST_SUMMARY.search(test.get("stdout", ""))
        if test["result"] == "SKIP":
            skipped += 1
        elif test["result"] in ("OK", "EXPECTEDFAIL"):
            passed += int(summary[1]) if summary else 1
        else:
            # A sanitizer can fail a program whose cases all passed.
            passed += int(summary[1]) if summary else 0
            failed += max(1, int(summary[2])) if summary else 1
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
