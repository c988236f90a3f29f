# shellcheck shell=bash
# What ./dev needs from the system: for each Debian package, how to tell that its contents are here.

has_header() { echo "#include <$1>" | "${CC:-cc}" -E - >/dev/null 2>&1; }

is_present() {
    case $1 in
    gcc) command -v "${CC:-cc}" ;;
    g++) command -v "${CXX:-c++}" ;;
    libc6-dev) has_header stdio.h ;;
    ninja-build) command -v ninja ;;
    check) has_header check.h ;;
    ocl-icd-opencl-dev) has_header CL/cl.h ;;
    pocl-opencl-icd) grep -rs pocl /etc/OpenCL/vendors ;;
    libdlpack-dev) has_header dlpack/dlpack.h ;;
    libsimde-dev) has_header simde/x86/avx512.h ;;
    locales) test -e /usr/share/i18n/locales/de_DE ;;
    abigail-tools) command -v abidiff ;;
    libclang-rt-dev) compgen -G "$(clang -print-resource-dir)/lib/*/libclang_rt.fuzzer*" ;;
    gcc-aarch64-linux-gnu) command -v aarch64-linux-gnu-gcc ;;
    libc6-dev-arm64-cross) test -e /usr/aarch64-linux-gnu/include/stdio.h ;;
    qemu-user) command -v qemu-aarch64 ;;
    python3-dev) test -e "$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

install_packages() {
    local as_root=()
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    echo "Installing with apt-get: $*"
    # Checks may run side by side, and apt-get fails if another is at work.
    flock "${BASH_SOURCE[0]}" "${as_root[@]}" sh -c \
        'apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@"' sh "$@"
}

# Installs those of the packages that are missing, or else lists them and fails.
need() {
    local missing=() package
    for package; do
        is_present "$package" || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    if command -v apt-get >/dev/null && install_packages "${missing[@]}"; then
        return 0
    fi
    echo "Please install what Debian calls: ${missing[*]}" >&2
    return 1
}

# Acts as need for packages without which some tests skip.
want() {
    need "$@" || echo "Going on without them." >&2
}
