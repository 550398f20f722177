#!/bin/bash
src=$1
dest=$2
count=0
mkdir -p $dest
ls $src/*.conf | while read file; do
  cp $file $dest
  count=$((count + 1))
done
echo "copied $count"
