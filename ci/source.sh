#!/usr/bin/env bash
# Installs HEAD from source as a user does, with no settings, on free-threaded Python 3.14, which no
# wheel serves. One of the tests checks that the GIL stays off. Needs git and a C compiler.
source "$(dirname "$0")/common.sh"

step "pip install git+file://..."
folder=$(cached conda_forge python-freethreading=3.14)
environment "$folder/bin/python" "$(requirements frames select)"
git clone --quiet "$checkout" clone
install_package "git+file://$scratch/clone"

step "Use it from the clone, which holds the package's source"
(
  cd clone
  clusterval --version
  if python -c "import clusterval" 2>../log; then fail "the clone has kernels of its own"; fi
  grep "hides the installed package" ../log || fail "the import failed unexplained: $(cat ../log)"
)

step "Test"
python -c "import sys, sklearn.cluster, pandas, clusterval; assert not sys._is_gil_enabled()"
run_tests runtime inputs selection/test_clusterers.py evaluate/test_evaluate.py test_package.py \
  test_robustness.py
