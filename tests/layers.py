"""Folders depend one way: each includes only what the table in docs/architecture.md allows."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def allowed_folders():
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.split("## Folders")[1].split("\n## ")[0]
    allowed = {}
    for folder, uses in re.findall(r"^\| `(\w+)` \|[^|]*\|([^|]*)\|$", table, re.MULTILINE):
        # A row may name only rows above it, so there can be no cycle.
        allowed[folder] = {folder}.union(*(allowed[name] for name in re.findall(r"\w+", uses)))
    return allowed


def main():
    allowed = allowed_folders()
    faults = []
    for path in sorted((ROOT / "src").glob("*/**/*")):
        if path.suffix in (".h", ".cpp", ".inl"):
            folder = path.relative_to(ROOT / "src").parts[0]
            included = set(re.findall(r'#include "(\w+)/', path.read_text())) & allowed.keys()
            faults += [f"{path} includes {name}/" for name in included - allowed[folder]]
    print(*faults, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
