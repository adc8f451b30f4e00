#!/bin/sh
# Installs what is missing, and runs every test. Usage: tests/run.sh [ARGUMENTS OF cargo test]
set -eu
cd "$(dirname "$0")/.."
. scripts/packages.sh

install_packages gcc g++ gfortran clang libomp-dev libc6-dev binutils valgrind gzip xz-utils zstd sqlite3 perl tmux make graphviz
install_packages bash zsh groff-base man-db
install_packages cmake patch
install_packages dwz libjemalloc-dev golang-go
install_packages mpich libmpich-dev time
# Ubuntu names perf's package after its kernel. Without perf, its tests say that they skipped.
command -v perf >/dev/null || install_packages linux-perf || true
install_packages xvfb xdotool libx11-6 libx11-xcb1 libxcursor1 libxi6 libxkbcommon-x11-0 libfontconfig1 \
    libgl1 libglx-mesa0 libgl1-mesa-dri
# Ubuntu has Chromium only as a snap. Without it, the test of the page says that it skipped.
command -v chromium >/dev/null || install_packages chromium || true

# Installing hpcc would make Open MPI the system's `mpirun`, so it is only unpacked, and runs without a launcher.
hpcc=$(realpath -m "${CARGO_TARGET_DIR:-target}/hpcc")
unpack_hpcc() {
    apt-cache show hpcc >/dev/null 2>&1 || return
    # shellcheck disable=SC2046 # The list is split on purpose.
    install_packages $(apt-cache depends hpcc | awk '/Depends: lib/ { print $NF }') || return
    mkdir -p "$hpcc" && (cd "$hpcc" && apt-get download -qq hpcc && dpkg-deb -x hpcc_*.deb .) || return
    # shellcheck disable=SC2016 # The new script expands these.
    printf '%s\n' '#!/bin/sh' 'OMPI_MCA_ess_singleton_isolated=1 exec "${0%/*}/usr/bin/hpcc" "$@"' >"$hpcc/hpcc"
    chmod +x "$hpcc/hpcc"
}
PATH=$PATH:$hpcc
command -v hpcc >/dev/null || unpack_hpcc >&2 || true

# Valgrind's tool interface changes between releases, so some tests run against a second, newer one.
if [ -z "${STRIDESCOPE_TEST_VALGRIND:-}" ] && command -v micromamba >/dev/null; then
    prefix=$(realpath -m "${CARGO_TARGET_DIR:-target}/conda-valgrind")
    if [ ! -x "$prefix/bin/valgrind" ]; then
        echo "Installing conda-forge's Valgrind in $prefix" >&2
        micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge 'valgrind>=3.27' >&2 || true
    fi
    if [ -x "$prefix/bin/valgrind" ]; then
        export STRIDESCOPE_TEST_VALGRIND="$prefix/bin/valgrind"
    fi
fi

exec cargo test --locked --features gui-tests "$@"
