# shellcheck shell=bash
# Python environments with PyTorch, for python/ci and ./dev bench.

pip=(-m pip --disable-pip-version-check --quiet)

# use_environment FOLDER PACKAGE...: puts FOLDER/environment on the PATH. If it was made for other
# packages, or not at all, FOLDER starts afresh.
use_environment() {
    local environment=$1/environment
    local packages=(
        'numpy==2.*' 'ml_dtypes==0.*' 'paddlepaddle==3.*' 'meson-python==0.*' 'meson==1.*' 'ninja==1.*' patchelf "${@:2}"
    )
    local wanted=${packages[*]}
    if [ "$(cat "$environment/packages" 2>/dev/null)" != "$wanted" ]; then
        echo "Installing PyTorch and $wanted into $environment"
        rm -rf "$1"
        # conda-forge has a PyTorch without CUDA, a fraction of the size of PyPI's.
        if command -v micromamba >/dev/null && ! nvidia-smi --list-gpus >/dev/null 2>&1; then
            micromamba create --quiet --yes --prefix "$environment" --channel conda-forge python=3.11 pip pytorch-cpu=2
        else
            python3 -m venv "$environment"
            packages+=('torch==2.*')
        fi
        "$environment/bin/python" "${pip[@]}" install "${packages[@]}"
        echo "$wanted" >"$environment/packages"
    fi
    export PATH=$environment/bin:$PATH
}

# install_crossgrad FOLDER [PIP-OPTION...]: builds the package in FOLDER/build, and installs it into the environment in use.
# shellcheck disable=SC2154 # options.sh sets build_options.
install_crossgrad() {
    python "${pip[@]}" install --no-build-isolation --no-deps --force-reinstall -Cbuild-dir="$1/build" \
        "${build_options[@]/#/-Csetup-args=}" "${@:2}" .
}
