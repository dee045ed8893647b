#!/usr/bin/env bash
# Usage: ci/wheel.sh [PYTHON...]
# Builds the sdist of HEAD and a repaired wheel from it, into wheelhouse/. Then tests that one
# wheel under each interpreter (by default, every python3.11 or later on the PATH), and runs the
# main job on it. Needs Linux, git, and GCC with OpenMP.
source "$(dirname "$0")/common.sh"

interpreters=("$@")
if (($# == 0)); then
  for name in $(compgen -c python3. | grep -E '^python3\.(1[1-9]|[2-9][0-9])$' | sort -u); do
    if "$name" -c '' 2>/dev/null; then interpreters+=("$name"); fi
  done
fi

step "Build the sdist, and the wheel from it"
environment "$python" build auditwheel patchelf wheel abi3audit
env/bin/python -m build --outdir built "$checkout"

step "Bundle OpenMP and its licence"
auditwheel repair --wheel-dir repaired built/*.whl
env/bin/python "$checkout/ci/add_licence.py" repaired
abi3audit --strict repaired/*.whl
rm -rf "$checkout/wheelhouse"
mkdir "$checkout/wheelhouse"
cp built/*.tar.gz repaired/*.whl "$checkout/wheelhouse"
wheel=$(built_wheel)

for interpreter in "${interpreters[@]:-$python}"; do
  step "$(basename "$wheel") on $("$interpreter" --version)"
  environment "$interpreter" "${wheel}[test]"
  env/bin/python "$checkout/ci/check_wheel.py"
  run_tests --durations=5
done

step "The main job"
env/bin/python "$checkout/benchmarks/demo.py"
