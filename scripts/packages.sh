# shellcheck shell=sh
# Sourced by samples/demo.sh, tests/run.sh and .ci/run.

# Installs those of the named Debian packages that are missing, and says which.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        echo "This is not Debian or Ubuntu, so nothing is installed; you need your system's equivalents of: $*" >&2
        return 0
    fi
    missing=
    for package; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
            missing="$missing $package"
    done
    [ -n "$missing" ] || return 0

    as_root=
    if [ "$(id -u)" != 0 ]; then
        if ! command -v sudo >/dev/null; then
            echo "Packages are missing and there is no sudo; as root, run: apt-get install$missing" >&2
            return 1
        fi
        as_root=sudo
    fi
    echo "Installing the missing packages:$missing" >&2
    # One unreachable repository fails the update, though the others may hold all that is needed.
    $as_root apt-get update -qq >&2 || true
    # shellcheck disable=SC2086 # The list is split on purpose.
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >&2
}
