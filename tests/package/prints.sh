#!/bin/sh
# The README's program prints what the README says. Arguments: the program, and the README.
set -eu
expected=$("$(dirname "$0")/fenced.sh" text "$2")
got=$("$1")
if [ -z "$got" ] || [ "$got" != "$expected" ]; then
    printf 'got:\n%s\nexpected:\n%s\n' "$got" "$expected"
    exit 1
fi
