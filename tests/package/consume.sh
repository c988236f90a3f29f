#!/usr/bin/env bash
# Builds the mask token example outside the checkout, as a user would: against an installed `meson dist` archive
# through pkg-config and CMake, and against this repository as a Meson subproject. Both hold only what is
# committed. Argument: a configured build folder.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
build=$(realpath "$1")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

run_on() {
    local program=$1 backend
    for backend in "${@:2}"; do
        CROSSGRAD_BACKEND=$backend "$program" "$root/LICENSE" >"$work/output"
        echo "$(basename "$program"): $(head -n 1 "$work/output"): $(tail -n 1 "$work/output")"
    done
}

# A library over its limit fails this script at the end, so that the other checks still run.
too_large=0
check_size() {
    strip -o "$work/stripped.so" "$1"
    local kibibytes=$(($(stat -c %s "$work/stripped.so") / 1024))
    echo "stripped, $3: $kibibytes KiB, against a limit of $2 MiB"
    [ "$kibibytes" -lt $(($2 * 1024)) ] || too_large=1
}

meson dist -C "$build" --no-tests --allow-dirty --formats gztar >/dev/null
tar -C "$work" -xf "$build"/meson-dist/crossgrad-*.tar.gz
meson setup "$work/build" "$work"/crossgrad-* --prefix "$work/first" --libdir lib -Dcuda=disabled -Dtests=disabled >/dev/null
meson install -C "$work/build" --quiet >/dev/null
"$work/first/bin/crossgrad" --version
check_size "$work/first/lib/libcrossgrad.so" 3 "without CUDA"
check_size "$build/libcrossgrad.so" 8 "as built here"

cp -r "$root/tests/package/consumer" "$work/app"
cp "$root/examples/mask_token.c" "$work/app/main.c"
cd "$work/app"

export PKG_CONFIG_PATH=$work/first/lib/pkgconfig
read -ra flags <<<"$(pkg-config --cflags --libs crossgrad)"
cc main.c "${flags[@]}" -lm -Wl,-rpath,"$work/first/lib" -o with_pkg_config
run_on ./with_pkg_config cpu opencl
unset PKG_CONFIG_PATH

# Nothing may be looked up where the package was installed or built.
mv "$work/first" "$work/moved"
rm -rf "$work/build" "$work"/crossgrad-*
cmake -S . -B cmake -DCMAKE_PREFIX_PATH="$work/moved" >/dev/null
cmake --build cmake >/dev/null
run_on cmake/with_shared cpu opencl
run_on cmake/with_static cpu opencl

mkdir subprojects
printf '[wrap-git]\nurl = file://%s\nrevision = %s\n[provide]\ndependency_names = crossgrad\n' \
    "$root" "$(git -C "$root" rev-parse HEAD)" >subprojects/crossgrad.wrap
meson setup meson --force-fallback-for crossgrad -Dcrossgrad:cuda=disabled >/dev/null 2>&1
meson compile -C meson with_subproject >/dev/null
run_on meson/with_subproject cpu opencl

meson configure meson -Dcrossgrad:opencl=disabled
meson compile -C meson with_subproject >/dev/null
run_on meson/with_subproject cpu
refusal=$(CROSSGRAD_BACKEND=opencl meson/with_subproject "$root/LICENSE" 2>&1) && exit 1
grep "built without OpenCL" <<<"$refusal"

[ "$too_large" -eq 0 ] || echo "The library is over a size limit." >&2
exit "$too_large"
