#!/bin/bash
set -euo pipefail

cat > NOTES.md <<'EOF'
# Pocketshelf 3.0.0

If you write on more than one device, this is the release to get. Earlier versions could lose an
edit when two devices saved a note in the same second. Now you keep both copies.

It is quicker, too: hashing 10,000 notes takes 11 seconds, down from 48. You can preview a sync
with `--dry-run` and leave files out with `--exclude PATTERN`, and an emoji in a file name no
longer causes a crash.

Two things to know before you switch. `--dir` is now `--shelf`, and the old spelling is an error,
so update your scripts. The first run also rebuilds your index in a form that 2.x cannot read.
EOF
