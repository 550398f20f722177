#!/bin/bash
set -euo pipefail

cat > SUMMARY.md <<'EOF'
# Checkout outage, 14 May

| Question | Answer |
| --- | --- |
| When? | 14:06 to 14:53 UTC (47 minutes) |
| How bad? | 1,284 of 3,210 checkouts failed (40%) |
| Was anyone charged for a failed checkout? | No |
| Why? | A settings change set the database connection pool to 8 instead of 80 |
| What fixed it? | Undoing the change |

The alert fired 13 minutes after the first failure. The payment provider was suspected, then ruled out.

## Actions

1. On-call team, by 21 May: alert after 2 minutes of errors.
2. Platform team, by 28 May: reject pool sizes below 20.
EOF
