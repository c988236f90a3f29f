#!/usr/bin/env bash
# Compares a library that has debug information with the released ABI. After adding to the API, --update makes
# the additions part of the baseline; it refuses a library that breaks the old one.
set -euo pipefail
here=$(dirname "$0")
library=$1 baseline=$here/$(uname -m).abi
current=$(mktemp)
trap 'rm -f "$current"' EXIT

abidw --headers-dir "$here/../../include/crossgrad" --drop-private-types --drop-undefined-syms --no-corpus-path \
    --no-comp-dir-path --no-show-locs --no-elf-needed --short-locs --type-id-style hash "$library" >"$current"
grep -q "class-decl name='xg_tensor'" "$current" || { echo "$library has no debug information"; exit 1; }

if [ -f "$baseline" ]; then
    abidiff --no-added-syms --suppressions "$here/growth.suppr" "$baseline" "$current"
    echo "the ABI is compatible with the baseline"
elif [ "${2:-}" != --update ]; then
    echo "skipped: there is no baseline for $(uname -m)"
fi
[ "${2:-}" != --update ] || cp "$current" "$baseline"
