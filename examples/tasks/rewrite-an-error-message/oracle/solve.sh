#!/bin/bash
set -euo pipefail

cat > MESSAGE.md <<'EOF'
**Not enough space for garden-tour.mp4**

Free up 430 MB or buy more space in **Settings > Storage**, then upload it again. Emptying your
trash frees 380 MB of that.

Support code: E4130
EOF
