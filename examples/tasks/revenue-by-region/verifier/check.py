"""The report matches the totals of the original export."""

import sys
from pathlib import Path

EXPECTED = ["region,revenue", "east,2092.10", "south,1270.00", "west,610.25", "north,199.90"]


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


lines = read("revenue.csv").strip().splitlines()
for index, want in enumerate(EXPECTED[: len(lines)]):
    if lines[index] != want:
        sys.exit(f"FAIL: line {index + 1} is {lines[index][:80]!r}, expected {want!r}")
if len(lines) != len(EXPECTED):
    sys.exit(f"FAIL: found {len(lines)} lines, expected {len(EXPECTED)}")

print("PASS")
