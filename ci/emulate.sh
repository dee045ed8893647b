#!/usr/bin/env bash
# Runs the Linux wheel on emulated x86-64 CPUs that lack AVX, AVX2 and AVX-512. An instruction that
# the CPU lacks ends the process, and the answers are checked against the plain definitions.
source "$(dirname "$0")/wheels.sh"
debian_packages qemu-user

wheel=$(linux_wheel)
environment "$python" "$(requirements)"
install_package "$wheel"
unset CLUSTERVAL_ISA OPENBLAS_CORETYPE # Either could be pinned to the real CPU.
# numpy's own AVX2 argsort crashes under qemu 7.2. This leaves clusterval's choice as it is.
export NPY_DISABLE_CPU_FEATURES=X86_V3

for pair in Nehalem:baseline SandyBridge:baseline Haswell:avx2; do
  cpu=${pair%:*} isa=${pair#*:}
  step "$cpu should use $isa"
  emulated=(qemu-x86_64 -cpu "$cpu,check=off" env/bin/python)
  "${emulated[@]}" -c "import clusterval; clusterval.show_config()" | grep -x "instruction set: $isa"
  TEST_SEEDS=${TEST_SEEDS:-12} "${emulated[@]}" -m pytest -q -p no:cacheprovider \
    "$checkout/tests/test_robustness.py"
done
