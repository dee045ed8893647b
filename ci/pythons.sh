#!/usr/bin/env bash
# Tests the Linux wheel on each Python after 3.11, which the other scripts use. The newest runs
# every test. The binaries are the same for all, so the others leave out the kernels' arithmetic.
source "$(dirname "$0")/wheels.sh"

wheel=$(linux_wheel)

test_on() {
  step "Python $1"
  environment "$(python_version "$1")" "$(requirements test)"
  install_package "$wheel"
  TEST_ALL_EXTRAS=1 run_tests "${@:2}"
}

test_on 3.14 .
for version in 3.13 3.12; do
  test_on "$version" "${SYSTEM_TESTS[@]}" evaluate/test_evaluate.py test_package.py test_robustness.py
done
