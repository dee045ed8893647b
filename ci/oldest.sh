#!/usr/bin/env bash
# Tests the wheel with only its required dependencies, each at the lowest version that
# pyproject.toml allows. PYTHON must be one that those versions have wheels for.
source "$(dirname "$0")/common.sh"

wheel=$(built_wheel)
"$python" - "$checkout/pyproject.toml" >lowest.txt <<'END'
import sys, tomllib
with open(sys.argv[1], "rb") as file:
    print("\n".join(tomllib.load(file)["project"]["dependencies"]).replace(">=", "=="))
END

step "Only $(xargs <lowest.txt)"
environment "$python" --only-binary :all: --constraint lowest.txt "$wheel" pytest
run_tests "$@"
