"""Feed latest.sh several lists of tags."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = [
    ("v0.9.0\nv0.11.0\nv0.10.7\n", "v0.11.0"),
    ("v4.0.0-rc2\nv3.2.1\nv5.0\nv6.0.0.1\n7.0.0\nold-v8.0.0\nv9x0x0\n", "v3.2.1"),
    ("v9.9.9\n\nv10.0.0", "v10.0.0"),
    ("v1.3.0\nv1.2.20240115\n", "v1.3.0"),
    ("v0.0.0\n", "v0.0.0"),
    ("nightly\nv1.0.0-beta\n", ""),
    ("", ""),
]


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


read("latest.sh")
for tags, want in CASES:
    status, stdout, _ = run(["bash", "/app/latest.sh"], tags)
    want_status = 0 if want else 1
    if (status, stdout.strip()) != (want_status, want):
        sys.exit(
            f"FAIL: for {tags.split()} expected {want!r} and status {want_status}, "
            f"got {stdout.strip()[:80]!r} and status {status}"
        )

print("PASS")
