"""Check the objective minimums. Quality is left to the raters."""

import re
import sys
from pathlib import Path

REQUIRED = {
    "the file name": r"garden-tour\.mp4",
    "the space to free, in MB": r"\b430\s*MB\b",
    "the support code": r"\bE4130\b",
}


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


text = read("MESSAGE.md")
words = len(text.split())
if not 20 <= words <= 90:
    sys.exit(f"FAIL: MESSAGE.md has {words} words, expected 20 to 90")
for fact, pattern in REQUIRED.items():
    if not re.search(pattern, text, re.IGNORECASE):
        sys.exit(f"FAIL: MESSAGE.md does not give {fact}")
for name in ("QuotaGuard", "blobd"):
    if name.lower() in text.lower():
        sys.exit(f"FAIL: MESSAGE.md shows the internal name {name}")

print("PASS")
