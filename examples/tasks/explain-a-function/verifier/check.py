"""Check the objective minimums. Quality is left to the raters."""

import re
import sys
from pathlib import Path

REQUIRED = {
    "the parameter attempts": r"\battempts\b",
    "the parameter base": r"\bbase\b",
    "the parameter cap": r"\bcap\b",
    "the result of the example call": r"\[\s*2,\s*4,\s*8,\s*16,\s*20\s*\]",
}


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


text = read("EXPLANATION.md")
words = len(text.split())
if not 70 <= words <= 300:
    sys.exit(f"FAIL: EXPLANATION.md has {words} words, expected 70 to 300")
for fact, pattern in REQUIRED.items():
    if not re.search(pattern, text, re.IGNORECASE):
        sys.exit(f"FAIL: EXPLANATION.md does not give {fact}")

print("PASS")
