#!/bin/bash
set -euo pipefail

cat > EXPLANATION.md <<'EOF'
# Knocking on a busy door

You knock and nobody answers. You wait a moment and knock again. Still nothing, so you wait twice
as long. Programs treat a busy server the same way, to give it room to recover, and `retry_delays`
plans the waits. It does no waiting itself.

`attempts` is how many times you will knock, `base` is the first wait in seconds, and `cap` is the
longest you are willing to wait. The odd-looking `<<` does the doubling.

```python
>>> retry_delays(6, base=2, cap=20)
[2, 4, 8, 16, 20]
```

The last wait would have been 32, but the cap holds it to 20. And why five numbers for six knocks?
Waits go *between* knocks. The docstring promises one for each attempt, and it is wrong.
EOF
