#!/bin/bash
set -euo pipefail

cat > latest.sh <<'EOF'
#!/bin/bash
tag=$(grep -Ex 'v[0-9]+\.[0-9]+\.[0-9]+' | sort -t. -k1.2,1n -k2,2n -k3,3n | tail -n 1)
[ -n "$tag" ] || exit 1
echo "$tag"
EOF
