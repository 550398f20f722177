"""Call free_slots() in a subprocess and compare its results."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = [
    (([(600, 660)], 540, 720), [(540, 600), (660, 720)]),
    (([], 540, 720), [(540, 720)]),
    (([(550, 700), (560, 570)], 540, 720), [(540, 550), (700, 720)]),
    (([(660, 720), (540, 570), (570, 600)], 540, 720), [(600, 660)]),
    (([(60, 120), (800, 860), (900, 960)], 540, 720), [(540, 720)]),
    (([(500, 560), (550, 580), (700, 800)], 540, 720), [(580, 700)]),
    (([(0, 1440)], 540, 720), []),
]
# Runs in the subprocess, which is given the inputs but not the answers.
DRIVER = """
import json, sys
from slots import free_slots

results = []
for pairs, opens, closes in json.load(sys.stdin):
    original = [tuple(pair) for pair in pairs]
    busy = list(original)
    free = free_slots(busy, opens, closes)
    results.append(repr(free) if busy == original else "a changed busy list")
print()
print(json.dumps(results))
"""


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


def run(command, stdin="", cwd="/app"):
    """Return the exit status, stdout and stderr of the solver's code."""
    # Files, not pipes: a background child that held a pipe open would hang the check.
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        child = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=out, stderr=err, cwd=cwd, start_new_session=True
        )
        try:
            child.communicate(stdin.encode(), timeout=10)
        except subprocess.TimeoutExpired:
            sys.exit("FAIL: the solution ran for more than 10 seconds")
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        out.seek(0)
        err.seek(0)
        stdout, stderr = (f.read(100_000).decode(errors="replace") for f in (out, err))
        return child.returncode, stdout, stderr


read("slots.py")
status, stdout, stderr = run(
    [sys.executable, "-B", "-c", DRIVER], json.dumps([given for given, _ in CASES])
)
try:
    results = json.loads(stdout.splitlines()[-1])
except (IndexError, ValueError):
    results = None
if status != 0 or not isinstance(results, list) or len(results) != len(CASES):
    reason = (stderr.strip().splitlines() or ["it stopped early"])[-1]
    sys.exit(f"FAIL: slots.py gave no results: {reason[:200]}")
for index, (given, want) in enumerate(CASES):
    if results[index] != repr(want):
        sys.exit(f"FAIL: for {given} expected {want!r}, got {str(results[index])[:200]}")

print("PASS")
