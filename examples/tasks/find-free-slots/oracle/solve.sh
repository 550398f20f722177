#!/bin/bash
set -euo pipefail

cat > slots.py <<'EOF'
def free_slots(busy, opens, closes):
    """List the free (start, end) stretches between `opens` and `closes`."""
    free = []
    cursor = opens
    for start, end in sorted(busy):
        if cursor < min(start, closes):
            free.append((cursor, min(start, closes)))
        cursor = max(cursor, end)
    if cursor < closes:
        free.append((cursor, closes))
    return free
EOF
