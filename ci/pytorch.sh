#!/usr/bin/env bash
# Tests the Linux wheel's threads beside PyTorch, first on GNU's OpenMP and then on LLVM's, which
# takes over the calls meant for GNU's. scikit-learn's wheel brings a copy of GNU's too.
source "$(dirname "$0")/wheels.sh"

wheel=$(linux_wheel)

for pair in gnu:libgomp llvm:libomp; do
  step "PyTorch on ${pair#*:}"
  folder=$(CONDA_OVERRIDE_GLIBC=2.28 cached conda_forge \
    python=3.12 'pytorch=*=cpu_generic*' "_openmp_mutex=*=*_${pair%:*}")
  environment "$folder/bin/python" "$(requirements select)"
  sed -i '/include-system-site-packages/s/false/true/' env/pyvenv.cfg
  install_package "$wheel"
  env/bin/python -c "import torch; print(open('/proc/self/maps').read())" >loaded
  grep -m1 "$folder/lib/${pair#*:}" loaded
  PYTEST_ADDOPTS="-k beside_another" run_tests runtime/test_threads.py
done
