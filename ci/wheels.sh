# shellcheck shell=bash
# How each wheel is built, for the scripts beside it to source. All are built on Linux x86-64 from
# the sdist of HEAD, against Python 3.11's stable ABI. Each function that ends in `_wheel` prints
# the path of its wheel in wheelhouse/, and builds it only if this commit's is not in the cache.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

GCC=14
ZIG=0.15.2 # Its `zig cc` is Clang, with the headers and import libraries of macOS and Windows.

commit=$(git -C "$checkout" rev-parse HEAD)
debian_packages rsync

python_packages() { "$python" -m venv "$1" && "$1/bin/python" -m pip install "${@:2}"; }
tools=$(cached python_packages build meson-python ninja Cython wheel auditwheel abi3audit lief)
tools=$tools/bin

sdist() { PATH=$tools:$PATH quietly "$tools/python" -m build --sdist -no "$1" "$checkout"; }

# text_file TEXT: prints the path of a file that holds it, which is the same from run to run.
write_text() { mkdir "$1" && echo "$2" >"$1/text"; }
text_file() { echo "$(cached write_text "$1")/text"; }

# cross_file SYSTEM CPU COMPILER_WORD...: prints the option that gives Meson that compiler.
cross_file() {
  echo "--cross-file=$(text_file "
[binaries]
c = [$(printf "'%s', " "${@:3}")]
[host_machine]
system = '$1'
cpu_family = '$2'
cpu = '$2'
endian = 'little'")"
}

# compile PLATFORM_TAG MESON_ARGUMENT...: leaves the sdist's wheel as the only file in ./raw.
# Each set of arguments keeps its build folder, so only the modules that changed are compiled.
compile() {
  local sources build settings=(-Dpython.allow_limited_api=true "${@:2}")
  sources=$(cached sdist "$commit")
  build=$cache/meson-$1-$(cksum <<<"$tools $*" | cut -d' ' -f1)
  step "Compile for $1"
  rm -rf raw source && mkdir -p source "$build"
  tar -xf "$sources"/*.tar.gz -C source --strip-components=1
  (
    flock 9
    rsync --recursive --checksum --delete source/ "$build/source"
    PATH=$tools:$PATH quietly "$tools/python" -m build --wheel -nxo raw "$build/source" \
      "-Cbuild-dir=$build/objects" "${settings[@]/#/-Csetup-args=}"
  ) 9>"$build.lock"
  quietly "$tools/wheel" tags --remove --platform-tag "$1" raw/*.whl
}

add_licence() { quietly "$tools/python" "$checkout/ci/add_licence.py" "$@"; }

# deliver BUILDER ARGUMENT...: audits the builder's wheel, and copies it with the sdist.
deliver() {
  local folder sources
  folder=$(cached "$@" "$commit")
  sources=$(cached sdist "$commit")
  "$tools/abi3audit" --strict "$folder"/*.whl >&2
  "$tools/python" "$checkout/ci/audit.py" "$folder"/*.whl >&2
  mkdir -p "$checkout/wheelhouse"
  cp "$folder"/*.whl "$sources"/*.tar.gz "$checkout/wheelhouse"
  echo "$checkout/wheelhouse/$(basename "$folder"/*.whl)"
}

# linux_compiler CONDA_PLATFORM: prints the folder of a GCC that links against glibc 2.17.
linux_compiler() { cached conda_forge "gcc_impl_$1=$GCC" "sysroot_$1=2.17" patchelf; }

# build_linux FOLDER CPU CONDA_PLATFORM
build_linux() {
  local compiler gcc headers specs libgomp
  compiler=$(linux_compiler "$3")
  headers=$(cached conda_forge --platform "$3" python=3.11)/include/python3.11
  gcc=$compiler/bin/$2-conda-linux-gnu-gcc
  # GCC's built-in specs, since conda-forge's would write the compiler's folder into each module.
  specs=$(text_file "$("$gcc" -dumpspecs)"$'\n')
  compile "linux_$2" "$(cross_file linux "$2" "$gcc" "-specs=$specs" "-I$headers")" -Dopenmp=enabled

  step "Bundle the compiler's OpenMP, and its licence"
  libgomp=$(realpath "$("$gcc" -print-file-name=libgomp.so)")
  PATH=$compiler/bin:$PATH quietly "$tools/auditwheel" repair --ldpaths "$(dirname "$libgomp")" \
    --plat auto --wheel-dir "$1" raw/*.whl
  add_licence "$1"/*.whl libgomp "GPL-3.0-or-later WITH GCC-exception-3.1" \
    "$compiler/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" /usr/share/common-licenses/GPL-3
}
linux_wheel() { deliver build_linux x86_64 linux-64; }
aarch64_wheel() { deliver build_linux aarch64 linux-aarch64; }

zig_folder() { echo "$(cached python_packages "ziglang==$ZIG")/lib/python3.11/site-packages/ziglang"; }
export ZIG_GLOBAL_CACHE_DIR=$cache/zig ZIG_LOCAL_CACHE_DIR=$scratch/zig

build_macos() {
  local zig headers
  zig=$(zig_folder)
  headers=$(cached conda_forge --platform osx-arm64 python=3.11)/include/python3.11
  compile macosx_11_0_arm64 \
    "$(cross_file darwin aarch64 "$zig/zig" cc -target aarch64-macos.11.0 -g0 "-I$headers")"
  add_licence raw/*.whl zig MIT "$zig/LICENSE" # For the routines that the compiler links in.
  mv raw "$1"
}
macos_wheel() { deliver build_macos; }

windows_python() {
  conda_forge "$1" --platform win-64 python=3.11
  rm -r "${1:?}/lib" # Windows could not tell it from Lib.
}

build_windows() {
  local zig target
  zig=$(zig_folder)
  target=$(cached windows_python)
  # Meson cannot run this Python to ask, so it is described in the format of PEP 739.
  cat >python.json <<END
{
  "schema_version": "1.0", "base_prefix": "$target", "platform": "win-amd64",
  "language": {"version": "3.11"}, "implementation": {"name": "cpython"},
  "abi": {"flags": [], "extension_suffix": ".cp311-win_amd64.pyd", "stable_abi_suffix": ".pyd"},
  "libpython": {
    "link_extensions": true,
    "dynamic": "$target/libs/python3.lib", "dynamic-stableabi": "$target/libs/python3.lib"
  },
  "c_api": {"headers": "include"}
}
END
  compile win_amd64 "-Dpython.build_config=$(text_file "$(<python.json)")" \
    "$(cross_file windows x86_64 "$zig/zig" cc -target x86_64-windows-gnu -g0)"
  add_licence raw/*.whl zig MIT "$zig/LICENSE"
  add_licence raw/*.whl mingw-w64 ZPL-2.1 "$zig/lib/libc/mingw/COPYING"
  mv raw "$1"
}
windows_wheel() { deliver build_windows; }
