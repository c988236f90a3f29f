#!/bin/sh
# oclgrind.sh GROUP_LIMIT COMMAND...: runs the command on Oclgrind, and fails on any race, stray access or
# misuse of the API. Oclgrind reports those on stderr and leaves the exit status alone.
if ! command -v oclgrind >/dev/null; then
    echo "skipped: oclgrind is not installed"
    exit 77
fi
limit=$1
shift

# Oclgrind lacks intrinsics that its own compiler emits when it optimises or inlines. It is preloaded, and
# so comes before a sanitizer's runtime.
exec 3>&1
reports=$(ASAN_OPTIONS="${ASAN_OPTIONS:-}:verify_asan_link_order=0" \
    oclgrind --data-races --check-api --max-errors 10 --max-wgsize "$limit" \
    --build-options '-cl-opt-disable -Dalways_inline=unused' "$@" 2>&1 >&3)
status=$?
[ -z "$reports" ] || { echo "$reports" >&2; exit 1; }
exit $status
