#!/bin/sh
# An example succeeds on a backend, and prints what it does on the cpu but for the device's name.
# Arguments: the crossgrad command, the backend, the example and its arguments.
set -eu
command=$1 backend=$2
shift 2
CROSSGRAD_BACKEND=$backend "$command" devices >/dev/null || { echo "skipped: there is no $backend device"; exit 77; }
on_cpu=$(CROSSGRAD_BACKEND=cpu "$@")
on_backend=$(CROSSGRAD_BACKEND=$backend "$@")
echo "$on_backend"
echo "$on_backend" | grep -q "^device: $backend"
# Numbers may differ in their last printed digit.
printf '%s\n' "$on_cpu" "$on_backend" | grep -v '^device:' | tr -s ' ' '\n' | awk '
    { word[NR] = $0 }
    END {
        half = NR / 2
        for (i = 1; i <= half; i++) {
            a = word[i]; b = word[i + half]
            if (a != b && !(a ~ /^-?[0-9.]+$/ && (a - b) ^ 2 < 2e-4 ^ 2)) { print a " on the cpu, but " b; exit 1 }
        }
    }'
