#!/usr/bin/env bash
# Builds and audits the manylinux_2_17 wheel for x86-64, and tests it on glibc 2.17.
source "$(dirname "$0")/wheels.sh"

wheel=$(linux_wheel)

step "Make a Python that loads glibc 2.17"
environment "$python" "$(requirements frames select cli)" --platform manylinux2014_x86_64 openpyxl
install_package "$wheel"
compiler=$(linux_compiler linux-64)
glibc=$compiler/x86_64-conda-linux-gnu/sysroot/lib64
cp --remove-destination "$python" env/bin/python # In place of a link, since it is edited.
edit_python() { "$compiler/bin/patchelf" "$@" env/bin/python; }
edit_python --set-interpreter "$glibc/ld-linux-x86-64.so.2"
edit_python --force-rpath --set-rpath "$glibc:$(dirname "$python")/../lib:$compiler/lib"
# Libraries with a search path of their own ignore Python's, so all of glibc is loaded at the start.
edit_python --add-needed librt.so.1

env/bin/python - <<'END'
import os, re, sklearn.cluster, pandas, clusterval
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.17"
loaded = open("/proc/self/maps").read()
assert not re.findall(r" /(?:usr/)?lib\S*\.so\S*", loaded), "a library is this machine's own"
assert "clusterval.libs/libgomp" in loaded, "the bundled OpenMP is not loaded"
assert clusterval._kernels.jobs.openmp_version(), "OpenMP is not in use"
END

step "Test"
run_tests "${KERNEL_TESTS[@]}" "${SYSTEM_TESTS[@]}"
