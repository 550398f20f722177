#!/bin/bash
set -euo pipefail

cat > billing.py <<'EOF'
def split(total, weights):
    """Divide `total` cents in proportion to `weights`."""
    whole = sum(weights)
    if whole <= 0 or min(weights) < 0:
        raise ValueError("weights must be non-negative, with at least one above zero")
    if total < 0:
        return [-share for share in split(-total, weights)]
    shares = [total * weight // whole for weight in weights]
    by_loss = sorted(range(len(weights)), key=lambda i: -(total * weights[i] % whole))
    for i in by_loss[: total - sum(shares)]:
        shares[i] += 1
    return shares
EOF
