"""Exactly the right copies remain, unchanged."""

import sys
from pathlib import Path

KEPT = {
    "archive/packing.txt": "Pack the tent, the stove and two maps.\n",
    "home/boiler.txt": "Boiler serviced. Next visit in October.\n",
    "home/done.flag": "",
    "rent.txt": "Rent for March: 940.00\n",
    "scans/done.flag": "",
    "scans/rent.txt": "Rent for April: 940.00\n",
    "trips/list-old.txt": "Pack the tent, the stove and ten maps.\n",
}


def read(name):
    path = Path("/app", name)
    if not path.is_file():
        sys.exit(f"FAIL: {path} is missing")
    try:
        return path.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError):
        sys.exit(f"FAIL: {path} is not readable UTF-8 text")


root = Path("/app/documents")
found = {str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()}
if missing := sorted(KEPT.keys() - found):
    sys.exit(f"FAIL: should have been kept: {', '.join(missing)}")
if extra := sorted(found - KEPT.keys()):
    sys.exit(f"FAIL: should not be there: {', '.join(extra)}")
for name, text in KEPT.items():
    if read(f"documents/{name}") != text:
        sys.exit(f"FAIL: {name} was edited")

print("PASS")
