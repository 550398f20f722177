"""Run backup.sh on fresh trees and inspect what it copied."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

IGNORED = ["notes.txt", "main.conf.bak", "folder.conf/readme.txt"]
# SOURCE, DEST and the files that must be copied.
CASES = [
    ("src", "out", ["main.conf", "sites/main.conf", ".local.conf", ".old/deep/a.conf"]),
    ("my settings/", "new backups/today/", ["two words.conf", "more sites/b.conf"]),
    ("{tmp}/src", "{tmp}/out", ["a/b/c.conf"]),
    ("src", "out", []),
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


def contents(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


read("backup.sh")
for source, dest, wanted in CASES:
    with tempfile.TemporaryDirectory() as tmp:
        for name in wanted + IGNORED:
            path = Path(tmp, source.format(tmp=tmp), name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(name)
        args = [source.format(tmp=tmp), dest.format(tmp=tmp)]
        before = contents(Path(tmp, args[0]))
        status, stdout, _ = run(["bash", "/app/backup.sh", *args], cwd=tmp)
        copied = contents(Path(tmp, args[1]))
        if copied != {name: name.encode() for name in wanted}:
            sys.exit(f"FAIL: expected exact copies of {sorted(wanted)}, found {sorted(copied)}")
        if contents(Path(tmp, args[0])) != before:
            sys.exit("FAIL: the files in SOURCE changed")
        if (status, stdout.strip()) != (0, f"copied {len(wanted)}"):
            sys.exit(f"FAIL: with {len(wanted)} files it printed {stdout[:80]!r}, status {status}")

with tempfile.TemporaryDirectory() as tmp:
    status, stdout, stderr = run(["bash", "/app/backup.sh", "absent", "out"], cwd=tmp)
    if status != 2 or stdout or not stderr.strip() or Path(tmp, "out").exists():
        sys.exit("FAIL: a missing SOURCE needs status 2, a message on stderr only, and no DEST")

print("PASS")
