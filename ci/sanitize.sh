#!/usr/bin/env bash
# Usage: ci/sanitize.sh [PYTEST_ARGUMENT...]
# Runs the tests on a build of the working tree with AddressSanitizer and UBSan, and stops at the
# first report. Needs Linux and GCC.
source "$(dirname "$0")/common.sh"
need gcc gcc

step "Build with the sanitizers"
flags="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
CFLAGS="$flags -g1 -fno-omit-frame-pointer" LDFLAGS=$flags \
  environment "$python" "${checkout}[test]" --config-settings=setup-args=-Doptimization=1

step "Test"
# Python itself is not instrumented, so the runtime is preloaded, with the C++ library whose
# exceptions it intercepts. Python leaks by design at exit. Reports are sought in files and in
# the output, so that those of child processes are seen too.
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:log_path=$scratch/report
export UBSAN_OPTIONS=print_stacktrace=1:log_path=$scratch/report
runtimes="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so.6)"
status=0
LD_PRELOAD=$runtimes PYTHONMALLOC=malloc run_tests --capture=sys \
  -m "not capped and not huge" "$@" 2>&1 | tee output || status=$?
if grep -sqE 'ERROR: AddressSanitizer|runtime error:' output report.*; then
  cat report.* 2>/dev/null || true
  fail "the sanitizers found a fault"
fi
exit "$status"
