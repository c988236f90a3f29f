#!/bin/sh
# The libraries define only xg_ names, and import nothing that ends or reconfigures the process.
# Arguments: the shared library, and the static one.
set -eu
status=0
complain() {
    [ -z "$2" ] || { echo "$1: $2"; status=1; }
}
exported=$(nm -D --defined-only "$1" | awk '{print $3}')
echo "$exported" | grep -qx xg_masked_fill_grad
complain "exported by the shared library" "$(echo "$exported" | grep -v '^xg_' || true)"
complain "defined by the static library" "$(nm -g --defined-only "$2" | awk 'NF == 3 {print $3}' | grep -v '^xg_' || true)"
complain "imported" "$(nm -D --undefined-only "$1" | sed 's/.* //; s/@.*//' |
    grep -xE 'abort|_?exit|_Exit|quick_exit|__assert_fail|atexit|signal|sigaction|setlocale|setenv|puts|printf' || true)"
complain "linked" "$(readelf -d "$1" | grep NEEDED | grep -vE 'lib(c|m|dl|pthread)\.so|ld-linux' || true)"
exit $status
