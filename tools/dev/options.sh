# shellcheck shell=bash disable=SC2034
# Meson's options for the builds of ./dev and python/ci.

# Each GPU's machine code takes minutes to compile, and so does each PTX. These builds therefore have no machine
# code, and in CI only one PTX. `./dev package` builds all of it.
build_options=(-Dgpu_architectures=)
[ -z "${CI:-}" ] || build_options+=(-Doldest_gpu=80 -Dwerror=true)
