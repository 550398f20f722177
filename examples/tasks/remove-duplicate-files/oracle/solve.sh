#!/bin/bash
set -euo pipefail

python3 - <<'EOF'
from pathlib import Path

seen = set()
for path in sorted(Path("documents").rglob("*"), key=lambda p: (len(p.parts), bytes(p))):
    if path.is_file() and (content := path.read_bytes()):
        if content in seen:
            path.unlink()
        seen.add(content)
EOF
