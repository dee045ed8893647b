#!/usr/bin/env bash
# Tests the Linux wheel on Python 3.11, with every package at the lowest version that
# pyproject.toml allows: first with only the required ones, and then with every extra.
source "$(dirname "$0")/wheels.sh"

wheel=$(linux_wheel)

step "Only $(requirements --lowest | xargs)"
environment "$python" "$(requirements --lowest)"
install_package "$wheel"
run_tests test_extras.py test_package.py test_robustness.py inputs evaluate/test_evaluate.py

step "$(requirements --lowest test | xargs)"
environment "$python" "$(requirements --lowest test)" 'zarr<3' # As the lowest anndata needs.
install_package "$wheel"
# That page prints what scikit-learn's HDBSCAN finds, which differs a little in old versions.
PYTEST_ADDOPTS="-k 'not embeddings.md' ${PYTEST_ADDOPTS:-}" run_tests .
