# shellcheck shell=bash
# Sourced by the scripts beside it. It leaves them in an empty scratch folder outside the checkout,
# where the source folder cannot hide an installed build.
set -euo pipefail
shopt -s inherit_errexit

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/clusterval-ci
scratch=$(mktemp -d)
trap 'step "Ended with status $?"; rm -rf "$scratch"' EXIT
mkdir -p "$cache" "$scratch/tmp"
cd "$scratch"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE # The cached packages keep their bytecode.
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_QUIET=2 TMPDIR=$scratch/tmp

step() { printf '\n== %s (at %d s)\n' "$*" "$SECONDS" >&2; }

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# quietly COMMAND...: shows what it printed only if it fails.
quietly() { "$@" &>"$scratch/log" || fail "$(cat "$scratch/log")"; }

# debian_packages PACKAGE...: installs them, unless all are there.
debian_packages() {
  local as_root=()
  if dpkg --status "$@" &>/dev/null; then return; fi
  if ((EUID)); then as_root=(sudo); fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -qq --yes --no-install-recommends -o DPkg::Lock::Timeout=300 \
    "$@" >/dev/null
}

# cached COMMAND ARGUMENT...: prints a folder that `COMMAND FOLDER ARGUMENT...` has filled, either
# now or in an earlier run.
cached() {
  local folder
  folder=$cache/$1-$(cksum <<<"$*" | cut -d' ' -f1)
  (
    flock 9
    if [[ ! -e $folder/.complete ]]; then
      rm -rf "$folder"
      "$1" "$folder" "${@:2}" >&2 9>&-
      touch "$folder/.complete"
    fi
  ) 9>"$folder.lock"
  echo "$folder"
}

# conda_forge FOLDER MICROMAMBA_ARGUMENT...
conda_forge() {
  command -v micromamba >/dev/null || fail "needs micromamba on the PATH"
  # Every package must run on the oldest C library that the wheels do.
  CONDA_OVERRIDE_GLIBC=${CONDA_OVERRIDE_GLIBC:-2.17} \
    micromamba create --quiet --yes --channel conda-forge --prefix "$@"
}

# python_version VERSION: prints the path of that Python.
python_version() {
  local folder
  folder=$(cached conda_forge "python=$1")
  echo "$folder/bin/python"
}
python=$(python_version 3.11)

# requirements [--lowest] [EXTRA...]: prints what the package needs with those extras.
# shellcheck disable=SC2120
requirements() { "$python" "$checkout/ci/requirements.py" "$@"; }

# packages FOLDER PYTHON REQUIREMENTS PIP_ARGUMENT...: installs them, and pytest, as a plain folder.
packages() {
  "$2" -m pip install --target "$1" --no-compile --only-binary :all: \
    --requirement <(echo "$3") pytest pytest-xdist "${@:4}"
}

# environment PYTHON REQUIREMENTS PIP_ARGUMENT...: replaces ./env, which is first on the PATH, with
# an environment that sees those packages in the cache.
environment() {
  local site
  "$1" -m venv --clear --without-pip env
  site=$(env/bin/python -c "import site; print(site.getsitepackages()[0])")
  cached packages "$@" >"$site/packages.pth"
}
PATH=$scratch/env/bin:$PATH

# install_package PIP_ARGUMENT...: into ./env, without its dependencies.
install_package() { "$python" -m pip --python env/bin/python install --no-deps "$@"; }

# The tests whose outcome depends on the compiler, the C library or the system, as paths in tests/.
# shellcheck disable=SC2034
KERNEL_TESTS=(test_kernels.py test_robustness.py test_robustness_arguments.py indices stats)
# shellcheck disable=SC2034
SYSTEM_TESTS=(runtime inputs cli selection/test_clusterers.py)

PYTEST_OPTIONS=(-q -p no:cacheprovider --numprocesses "$(nproc)" --dist worksteal)

# run_tests PATH_IN_TESTS...: runs them on the package in ./env, on every core.
run_tests() { env/bin/python -m pytest "${PYTEST_OPTIONS[@]}" "${@/#/$checkout/tests/}"; }
