"""The merged log holds every line once, oldest first."""

import sys
from pathlib import Path

EXPECTED = [
    "worker started",
    "queue opened",
    "job 41 accepted",
    "job 41 finished",
    "job 42 accepted",
    "upstream busy, retrying",
    "upstream busy, retrying",
    "job 42 finished",
    "cache cleared",
    "job 43 accepted",
    "job 43 failed: bad input",
    "job 44 accepted",
    "job 44 finished",
    "settings reloaded",
    "job 45 accepted",
    "upstream busy, retrying",
    "job 45 finished",
    "queue empty",
    "job 46 accepted",
    "job 46 finished",
    "stop requested",
    "queue closed",
    "summary: 5 finished, 1 failed",
    "worker stopped",
]


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


text = read("worker-full.log")
lines = text.splitlines()
for index, want in enumerate(EXPECTED[: len(lines)]):
    if lines[index] != want:
        sys.exit(f"FAIL: line {index + 1} is {lines[index][:80]!r}, expected {want!r}")
if len(lines) != len(EXPECTED):
    sys.exit(f"FAIL: found {len(lines)} lines, expected {len(EXPECTED)}")
if not text.endswith("\n"):
    sys.exit("FAIL: the last line has no newline")

print("PASS")
