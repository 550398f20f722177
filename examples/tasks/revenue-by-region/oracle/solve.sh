#!/bin/bash
set -euo pipefail

python3 - <<'EOF'
import csv
from collections import Counter
from decimal import Decimal

with open("orders.csv", newline="") as source:
    rows = sorted(csv.DictReader(source), key=lambda row: int(row["revision"]))
totals = Counter()
for row in {row["order"]: row for row in rows}.values():
    if row["status"] == "paid":
        totals[row["region"].strip().lower()] += Decimal(row["amount"].replace(",", ""))
with open("revenue.csv", "w") as out:
    print("region,revenue", file=out)
    for region, total in totals.most_common():
        print(f"{region},{total:.2f}", file=out)
EOF
