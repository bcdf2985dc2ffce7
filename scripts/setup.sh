# shellcheck shell=sh
# What the scripts share. Set `root` to the top of the source tree, then source this.
# Functions with variables run in subshells, which keeps those from the caller.

# Debian's and Ubuntu's names.
packages_for() {
    case $1 in
    build)
        echo gcc libc6-dev binutils meson ninja-build pkg-config python3 \
            libhwloc-dev libevent-dev libjansson-dev libncurses-dev \
            libclang-dev libmuparser-dev libmpfr-dev libpango1.0-dev libfontconfig-dev \
            fonts-dejavu-core
        ;;
    test)
        echo g++ libcriterion-dev libnuma-dev spin python3-numpy \
            clang libomp-dev libopenblas0-openmp gfortran libopenmpi-dev openmpi-bin \
            libblas-dev patch libhypre-dev iproute2 xz-utils cmake
        ;;
    python)
        echo python3-dev python3-numpy python3-numba python3-cloudpickle python3-threadpoolctl \
            python3-joblib python3-xarray python3-pytest python3-mpi4py \
            python3-mesonpy python3-pip python3-venv patchelf
        ;;
    numa) echo qemu-system-x86 busybox-static fontconfig ;;
    aarch64) echo gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-system-arm busybox-static ;;
    lint) echo clang-format clang-tidy shellcheck git groff-base mypy ;;
    fuzz) echo clang libclang-rt-dev llvm libcriterion-dev libnuma-dev ;;
    bench)
        echo g++ clang libomp-dev libtbb-dev libgsl-dev libhypre-dev libopenmpi-dev openmpi-bin \
            libglobalarrays-dev libarmci-mpi-dev libscalapack-openmpi-dev liblapack-dev \
            libblas-dev libopenblas0-openmp
        ;;
    real)
        echo gromacs openmpi-bin imagemagick make zstd \
            python3-numpy python3-sklearn libopenblas0-openmp
        ;;
    esac
}

is_installed() {
    dpkg-query --show --showformat '${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed
}

as_root() {
    if [ "$(id -u)" -eq 0 ]; then "$@"; else sudo "$@"; fi
}

# install_packages GROUP...: install what is missing, or name it where that cannot be done.
install_packages() (
    wanted=$(for group in "$@"; do packages_for "$group"; done | xargs)
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "This needs your distribution's counterparts of these Debian packages: $wanted" >&2
        return
    fi
    set --
    for package in $wanted; do
        is_installed "$package" || set -- "$@" "$package"
    done
    [ $# -gt 0 ] || return 0

    echo "Installing $*" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq >&2 || true
    if ! as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "$@" >&2; then
        echo "That failed. As root, run: apt-get install $*" >&2
        return 1
    fi
)

# Puts ruff in PATH. Debian has no package of it, so a missing one comes from conda-forge.
install_ruff() {
    PATH=$PATH:${root:?}/.cache/ruff-program/bin
    command -v ruff >/dev/null && return
    if ! command -v micromamba >/dev/null; then
        echo "This needs ruff, or micromamba to install it with." >&2
        return 1
    fi
    micromamba create --quiet --yes --prefix "$root/.cache/ruff-program" \
        --channel conda-forge ruff=0.16
}

# install_mpi PACKAGE VERSION: an MPI from conda-forge, beside the system's. Prints a folder with only
# its commands and a pkg-config file `other-mpi`, since the rest would hide the system's libraries.
install_mpi() (
    prefix=${root:?}/.cache/$1-$2
    folder=$prefix/claims
    if [ ! -x "$prefix/bin/mpirun" ]; then
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "$1=$2" >&2 || return
    fi
    mkdir -p "$folder"
    for program in "$prefix"/bin/mpirun "$prefix"/bin/mpiexec* \
        "$prefix"/bin/hydra* "$prefix"/bin/prte*; do
        if [ -e "$program" ]; then ln -sf "$program" "$folder"; fi
    done
    rm -f "$folder/mpicc"
    printf '#!/bin/sh\nexec "%s/bin/mpicc" "$@" "-Wl,-rpath,%s/lib"\n' "$prefix" "$prefix" >"$folder/mpicc"
    chmod +x "$folder/mpicc"
    printf '%s\n' "Name: $1" "Description: MPI" "Version: $2" "Cflags: -I$prefix/include" \
        "Libs: -L$prefix/lib -Wl,-rpath,$prefix/lib -Wl,--allow-shlib-undefined -lmpi" \
        >"$folder/other-mpi.pc"
    echo "$folder"
)

# Prints the path of a Python with conda-forge's newest Numba, after installing it if need be.
conda_python() (
    prefix=${root:?}/.cache/conda-python
    if [ ! -x "$prefix/bin/python" ]; then
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
            python numba numpy cloudpickle threadpoolctl joblib xarray pytest \
            dask-core tbb meson-python pip >&2 || return
    fi
    echo "$prefix/bin/python"
)

# Prints a prefix with conda-forge's newest GCC and Clang, which build for glibc 2.28, and the libraries.
conda_compilers() (
    prefix=${root:?}/.cache/compilers
    if [ ! -x "$prefix/bin/clang" ]; then
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
            gcc_impl_linux-64 gxx_impl_linux-64 clang clangxx sysroot_linux-64=2.28 pkg-config \
            libhwloc libevent jansson ncurses muparser mpfr pango fontconfig glib \
            expat zlib libxml2-devel xorg-xorgproto >&2 || return
    fi
    echo "$prefix"
)

# configure FOLDER OPTION...: set up a build folder, or change its options. Silent unless it fails.
configure() (
    folder=$1
    shift
    if [ -f "$folder/build.ninja" ]; then set -- --reconfigure "$@"; fi
    if ! log=$(meson setup "$@" "$folder" "${root:?}" 2>&1); then
        echo "$log" >&2
        return 1
    fi
)
