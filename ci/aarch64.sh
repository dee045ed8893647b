#!/usr/bin/env bash
# Cross-compiles the working tree for aarch64, and checks its answers under emulation, on Debian's
# arm64 Python. Needs Debian.
source "$(dirname "$0")/common.sh"
need aarch64-linux-gnu-gcc "gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
need qemu-aarch64 qemu-user
need mmdebstrap mmdebstrap
unset OPENBLAS_CORETYPE # It could be pinned to the real CPU.

step "Unpack Python for arm64"
suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu \
  --include=python3,libpython3-dev,libgomp1,libstdc++6 "$suite" root
cat >arm-python <<END
#!/bin/sh
exec qemu-aarch64 -L $scratch/root $scratch/root/usr/bin/python3 "\$@"
END
chmod +x arm-python
environment "$python" meson ninja Cython
env/bin/python -m pip install --quiet --no-compile --target site --only-binary :all: \
  --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
  --python-version "$(./arm-python -V | cut -d' ' -f2)" numpy scipy tqdm pytest

step "Cross-compile"
cat >cross.ini <<END
[binaries]
c = 'aarch64-linux-gnu-gcc'
python = '$scratch/arm-python'
[built-in options]
c_args = ['-idirafter', '$scratch/root/usr/include']
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
END
meson setup --cross-file cross.ini -Dpython.platlibdir="$scratch/site" build "$checkout"
meson install --quiet -C build

step "Test"
PYTHONPATH=site TEST_SEEDS=${TEST_SEEDS:-12} ./arm-python -m pytest -q -p no:cacheprovider \
  "$checkout/tests/test_robustness.py"
