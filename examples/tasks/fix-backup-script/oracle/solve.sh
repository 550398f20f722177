#!/bin/bash
set -euo pipefail

cat > backup.sh <<'EOF'
#!/bin/bash
set -euo pipefail
src=$1
dest=$2
if [ ! -d "$src" ]; then
  echo "backup.sh: not a folder: $src" >&2
  exit 2
fi
count=0
while IFS= read -r -d '' file; do
  mkdir -p -- "$(dirname -- "$dest/$file")"
  cp -- "$src/$file" "$dest/$file"
  count=$((count + 1))
done < <(find "$src/" -type f -name '*.conf' -printf '%P\0')
echo "copied $count"
EOF
