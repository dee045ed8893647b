#!/usr/bin/env bash
# Usage: ci/clang.sh [PYTEST_ARGUMENT...]
# Builds the working tree with Clang and LLVM's OpenMP, as macOS and Windows do, and tests it.
source "$(dirname "$0")/common.sh"
need clang "clang libomp-dev"

CC=clang environment "$python" "${checkout}[test]"
env/bin/python "$checkout/benchmarks/demo.py"
run_tests "$@"
