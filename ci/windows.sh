#!/usr/bin/env bash
# Builds and audits the wheel for Windows x86-64, and tests it under Wine.
source "$(dirname "$0")/wheels.sh"
debian_packages wine wine64

wheel=$(windows_wheel)

step "Set up Wine"
export WINEDEBUG=-all WINEDLLOVERRIDES="mscoree,mshtml="
# Wine hangs or fails on most kinds of standard stream, but not on these.
in_wine() { wine "$@" </dev/null 2>&1 | cat; }
windows_10() {
  export WINEPREFIX=$1
  in_wine wineboot --init
  in_wine winecfg -v win10
  wineserver --wait
}
WINEPREFIX=$(cached windows_10)
export WINEPREFIX
WINEDLLOVERRIDES+=";ucrtbase,vcomp140=n,b" # Microsoft's own libraries, which came with Python.

# Packages written in Rust, such as the reader of Excel files, need one function that Wine 8 lacks.
random_bytes_library() {
  mkdir "$1"
  "$(zig_folder)/zig" cc -target x86_64-windows-gnu -shared -o "$1/bcryptprimitives.dll" -xc - <<'END'
unsigned char SystemFunction036(void *bytes, unsigned long count);
__declspec(dllexport) int ProcessPrng(void *bytes, unsigned long long count) {
    return SystemFunction036(bytes, count);
}
END
}
cp -a "$(cached windows_python)" python
cp "$(cached random_bytes_library)"/*.dll python
# pip picks dependencies for the machine that it runs on, so those for Windows are named here.
# Without psutil, joblib would stop its workers with a `taskkill` that fails under Wine.
site=$(cached packages "$python" "$(requirements frames select cli)" --platform win_amd64 \
  openpyxl polars colorama tzdata psutil pip)
echo "Z:$site" >python/Lib/site-packages/packages.pth
in_wine python/python.exe -m pip install --isolated --quiet --quiet --no-deps --no-index "Z:$wheel"

step "Test"
tests=("${KERNEL_TESTS[@]}" "${SYSTEM_TESTS[@]}")
in_wine python/python.exe -m pytest "${PYTEST_OPTIONS[@]}" "${tests[@]/#/Z:$checkout/tests/}"
