# shellcheck shell=bash
# Other makers' OpenCL drivers, each unpacked in build/drivers/NAME and installed nowhere.

# on_intel COMMAND-ARGUMENT...: runs crossgrad on Intel's CPU runtime, from conda-forge.
on_intel() {
    local folder=$PWD/build/drivers/intel
    if [ "$(uname -m)" != x86_64 ] || ! command -v micromamba >/dev/null; then
        echo "skipped: Intel's OpenCL runtime needs x86-64, and micromamba to fetch it"
        return 0
    fi
    [ -d "$folder/etc/OpenCL/vendors" ] ||
        micromamba create --quiet --yes --prefix "$folder" --channel conda-forge intel-opencl-rt
    OCL_ICD_VENDORS=$folder/etc/OpenCL/vendors build/tools/crossgrad "$@"
}

# unpack_rusticl RELEASE FOLDER MIRROR: unpacks that Debian release's Mesa, and all that it needs, in FOLDER/root.
unpack_rusticl() {
    local apt=$2/apt archive
    rm -rf "$2"
    mkdir -p "$apt/lists/partial" "$apt/archives/partial" "$2/unpacking"
    touch "$apt/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $3 $1 main" >"$apt/sources.list"
    local options=(
        -qq -o "Dir::Etc::SourceList=$apt/sources.list" -o Dir::Etc::SourceParts=- -o "Dir::Cache=$apt"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::State::status=$apt/status"
    )
    apt-get "${options[@]}" update
    apt-get "${options[@]}" install --yes --download-only --no-install-recommends mesa-opencl-icd
    for archive in "$apt"/archives/*.deb; do
        dpkg-deb --extract "$archive" "$2/unpacking"
    done
    for archive in lib lib64; do
        [ -e "$2/unpacking/$archive" ] || ln -s "usr/$archive" "$2/unpacking/$archive"
    done
    mv "$2/unpacking" "$2/root"
    rm -r "$apt"
}

# on_rusticl RELEASE COMMAND-ARGUMENT...: runs crossgrad on Mesa's rusticl and llvmpipe, as that Debian release has
# them. They need their own C library, and find their headers by absolute paths, so their folder becomes the root.
on_rusticl() {
    local folder=$PWD/build/drivers/$1 mirror
    # shellcheck disable=SC2016 # apt-get expands it.
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 2>/dev/null | sed -n 1p) || true
    if [ -z "$mirror" ] || ! unshare --map-root-user true; then
        echo "skipped: rusticl needs Debian's package lists, and the right to make a user namespace"
        return 0
    fi
    [ -d "$folder/root" ] || unpack_rusticl "$1" "$folder" "$mirror"
    cp --dereference build/tools/crossgrad build/libcrossgrad.so.0 "$folder/root"
    # Mesa 22 shows llvmpipe with LP_CL, and later ones with RUSTICL_ENABLE.
    OCL_ICD_VENDORS=rusticl.icd LP_CL=1 RUSTICL_ENABLE=llvmpipe LD_LIBRARY_PATH=/ XDG_CACHE_HOME=/ \
        unshare --map-root-user --root "$folder/root" /crossgrad "${@:2}"
}
