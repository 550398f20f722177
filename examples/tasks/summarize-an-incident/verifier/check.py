"""Check the objective minimums. Quality is left to the raters."""

import re
import sys
from pathlib import Path

REQUIRED = {
    "the UTC time of the first failure": r"(?<!\d)14:06(?!\d)",
    "the UTC time of the last failure": r"(?<!\d)14:53(?!\d)",
    "the duration in minutes": r"\b47[\s*-]+minute",
    "the final count of failed checkouts": r"\b1[, ]?284\b",
    "the cause": r"connection[\s-]+pool",
}


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


text = read("SUMMARY.md")
words = len(text.split())
if not 70 <= words <= 250:
    sys.exit(f"FAIL: SUMMARY.md has {words} words, expected 70 to 250")
for fact, pattern in REQUIRED.items():
    if not re.search(pattern, text, re.IGNORECASE):
        sys.exit(f"FAIL: SUMMARY.md does not give {fact}")

print("PASS")
