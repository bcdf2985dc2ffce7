# shellcheck shell=sh
# For using an installed Claims. Set `prefix` and `libdir`, then source this.
unset LD_LIBRARY_PATH CLAIMS_MANAGER CLAIMS_TILE OMP_PROC_BIND OMP_PLACES GOMP_CPU_AFFINITY
export PKG_CONFIG_PATH="${libdir:?}/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"

# build COMPILER PACKAGE OUTPUT ARGUMENT...
build() {
    compiler=$1 flags=$(pkg-config --define-variable=prefix="${prefix:?}" --cflags --libs "$2")
    shift 2
    # The system's own prefix needs no run path, but this copy of it does.
    grep -q '^prefix=/usr$' "$libdir/pkgconfig/claims.pc" && flags="$flags -Wl,-rpath,$libdir"
    # shellcheck disable=SC2086 # The flags are several words.
    $compiler -Wall -Wextra -Wpedantic -Werror -o "$@" $flags
}

# expect OUTPUT COMMAND...
expect() {
    expected=$1
    shift
    output=$("$@")
    [ "$output" = "$expected" ] || { echo "$* printed \"$output\", not \"$expected\"" && exit 1; }
}

# A machine that no one else simulates, so that its manager has to be started from this prefix.
own_machine() {
    echo "numa:1(memory=$((1073741824 + $$ * 4096))) core:$1 pu:1"
}
CLAIMS_TOPOLOGY=$(own_machine 3)
export CLAIMS_TOPOLOGY
