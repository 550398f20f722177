"""The report matches the counts of the original events."""

import sys
from pathlib import Path

EXPECTED = [
    "date,users",
    "2024-02-27,2",
    "2024-02-28,1",
    "2024-02-29,3",
    "2024-03-01,0",
    "2024-03-02,2",
]


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


lines = read("active.csv").strip().splitlines()
for index, want in enumerate(EXPECTED[: len(lines)]):
    if lines[index] != want:
        sys.exit(f"FAIL: line {index + 1} is {lines[index][:80]!r}, expected {want!r}")
if len(lines) != len(EXPECTED):
    sys.exit(f"FAIL: found {len(lines)} lines, expected {len(EXPECTED)}")

print("PASS")
