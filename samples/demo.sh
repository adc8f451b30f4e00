#!/bin/sh
# Installs what is missing, builds stridescope, and runs it on a sample. Usage: samples/demo.sh [N]
set -eu
cd "$(dirname "$0")/.."
. scripts/packages.sh

install_packages gcc libc6-dev valgrind
target=${CARGO_TARGET_DIR:-target}
cargo build --release --locked --target-dir "$target"
mkdir -p "$target/demo"

set -x
gcc -O2 -g samples/matmul.c -o "$target/demo/matmul"
"$target/release/stridescope" run -o "$target/demo/matmul.db" -- "$target/demo/matmul" "${1:-512}"
