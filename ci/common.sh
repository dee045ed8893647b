# shellcheck shell=bash
# Sourced by the scripts beside it. It leaves them in an empty scratch folder outside the checkout,
# where the source folder cannot hide an installed build.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=${PYTHON:-python3}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1

step() { printf '\n== %s\n' "$*"; }

fail() {
  echo "$(basename "$0"): $*" >&2
  exit 1
}

# need COMMAND DEBIAN_PACKAGE
need() { command -v "$1" >/dev/null || fail "needs $1 (on Debian: apt-get install $2)"; }

# environment PYTHON PIP_ARGUMENT...: replaces ./env with a new environment, first on the PATH.
environment() {
  "$1" -m venv --clear env
  env/bin/python -m pip install --quiet --no-compile "${@:2}"
}
python=$(command -v "$python") || fail "found no ${PYTHON:-python3}; set PYTHON"
PATH=$scratch/env/bin:$PATH

# The wheel that ci/wheel.sh made.
built_wheel() {
  ls "$checkout"/wheelhouse/*.whl 2>/dev/null || fail "found no wheel; run ci/wheel.sh first"
}

# run_tests PYTEST_ARGUMENT...: the checkout's tests, on the package in ./env.
run_tests() { env/bin/python -m pytest -q -p no:cacheprovider "$checkout/tests" "$@"; }
