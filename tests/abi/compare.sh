#!/usr/bin/env bash
# Compares a library that has debug information with the released ABI. Even a struct that has grown at its end
# fails, since abidiff can't tell that from growth in the middle: released.c does. --update shows the differences,
# and makes the library the baseline.
set -euo pipefail
here=$(dirname "$0")
library=$1 baseline=$here/$(uname -m).abi
current=$(mktemp)
trap 'rm -f "$current"' EXIT

abidw --headers-dir "$here/../../include/crossgrad" --suppressions "$here/opaque.suppr" --drop-private-types \
    --drop-undefined-syms --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed --short-locs \
    --type-id-style hash "$library" >"$current"
grep -q "class-decl name='xg_tensor'" "$current" || { echo "$library has no debug information"; exit 1; }

if [ "${2:-}" = --update ]; then
    [ ! -f "$baseline" ] || abidiff "$baseline" "$current" || true
    cp "$current" "$baseline"
elif [ -f "$baseline" ]; then
    abidiff --no-added-syms "$baseline" "$current"
    echo "the ABI is compatible with the baseline"
else
    echo "skipped: there is no baseline for $(uname -m)"
fi
