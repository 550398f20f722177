#!/bin/bash
set -euo pipefail

python3 - <<'EOF'
import json
from datetime import date, datetime, timedelta, timezone

days = {date(2024, 2, 27) + timedelta(days=n): set() for n in range(5)}
with open("events.jsonl") as source:
    for event in map(json.loads, source):
        at = datetime.fromisoformat(event["at"].replace("Z", "+00:00"))
        day = at.astimezone(timezone.utc).date()
        if day in days and event["user"] is not None and event["type"] != "heartbeat":
            days[day].add(event["user"])
with open("active.csv", "w") as out:
    print("date,users", file=out)
    for day, users in days.items():
        print(f"{day},{len(users)}", file=out)
EOF
