#!/usr/bin/env bash
# Builds HEAD as a Mac does, with Clang and no OpenMP, but with AddressSanitizer and UBSan. Runs the
# tests on it, and stops at the first report.
source "$(dirname "$0")/wheels.sh"
debian_packages clang libclang-rt-dev

sanitizers=-fsanitize=address,undefined
CC=clang compile linux_x86_64 -Doptimization=1 \
  "-Dc_args=$sanitizers -fno-sanitize-recover=all -gline-tables-only -fno-omit-frame-pointer" \
  "-Dc_link_args=$sanitizers"
environment "$python" "$(requirements test)"
install_package raw/*.whl

step "Test"
# Python itself is not instrumented, so the runtime is preloaded, with the C++ library whose
# exceptions it intercepts. Python leaks by design at exit. Reports are sought in files and in
# the output, so that those of child processes are seen too.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:log_path=$scratch/report
export UBSAN_OPTIONS=print_stacktrace=1:log_path=$scratch/report
# Left out: caps on memory, which ASan breaks, and three slow tests of how often an estimate errs.
# So are forks, since ASan's own locks do not survive one; the other builds test those.
PYTEST_OPTIONS+=(--capture=sys -m "not capped and not huge")
left_out="large_sample or interval_covers or stated_error or fork or beside_another"
PYTEST_ADDOPTS="-k 'not ($left_out)' ${PYTEST_ADDOPTS:-}"
export PYTEST_ADDOPTS
runtimes=$(clang -print-file-name=libclang_rt.asan-x86_64.so):libstdc++.so.6
status=0
LD_PRELOAD=$runtimes PYTHONMALLOC=malloc \
  run_tests "${KERNEL_TESTS[@]}" inputs runtime/test_threads.py 2>&1 | tee output || status=$?
if grep -sqE 'ERROR: AddressSanitizer|runtime error:' output report.*; then
  cat report.* 2>/dev/null || true
  fail "the sanitizers found a fault"
fi
exit "$status"
