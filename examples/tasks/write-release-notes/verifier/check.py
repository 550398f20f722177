"""Check the objective minimums. Quality is left to the raters."""

import re
import sys
from pathlib import Path

REQUIRED = {
    "the version": r"3\.0\.0",
    "the flag --dry-run": r"--dry-run\b",
    "the flag --dir": r"--dir\b",
    "the flag --shelf": r"--shelf\b",
    "the flag --exclude": r"--exclude\b",
}


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


text = read("NOTES.md")
words = len(text.split())
if not 60 <= words <= 250:
    sys.exit(f"FAIL: NOTES.md has {words} words, expected 60 to 250")
for fact, pattern in REQUIRED.items():
    if not re.search(pattern, text, re.IGNORECASE):
        sys.exit(f"FAIL: NOTES.md does not give {fact}")
if "--watch" in text:
    sys.exit("FAIL: NOTES.md names --watch, which was reverted before the release")
for commit in [
    "a41c9e2",
    "7be03d1",
    "c58f7a0",
    "19d2b6f",
    "e7703bc",
    "52aa8d4",
    "b09e415",
    "3fd61c8",
    "8c24f97",
    "d6b15e3",
    "f3920ab",
    "04ce7d5",
]:
    if commit in text:
        sys.exit(f"FAIL: NOTES.md includes the commit hash {commit}")

print("PASS")
