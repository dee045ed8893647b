#!/usr/bin/env bash
# Builds and audits the manylinux_2_17 wheel for aarch64, and checks its answers under emulation, on
# glibc 2.17.
source "$(dirname "$0")/wheels.sh"
debian_packages qemu-user
unset OPENBLAS_CORETYPE # It could be pinned to the real CPU.

wheel=$(aarch64_wheel)

step "Test"
glibc=$(linux_compiler linux-aarch64)/aarch64-conda-linux-gnu/sysroot
target=$(cached conda_forge --platform linux-aarch64 python=3.11)
site=$(cached packages "$python" "$(requirements)" --platform manylinux2014_aarch64)
"$tools/python" -m zipfile --extract "$wheel" installed
PYTHONPATH=installed:$site TEST_SEEDS=${TEST_SEEDS:-12} qemu-aarch64 -L "$glibc" \
  "$target/bin/python" -m pytest -q -p no:cacheprovider "$checkout/tests/test_robustness.py"
