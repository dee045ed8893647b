#!/usr/bin/env bash
# Tests the wheel with every package at the lowest version that pyproject.toml allows: first with
# only the required ones, and then with every extra. PYTHON must be one that those have wheels for.
source "$(dirname "$0")/common.sh"

wheel=$(built_wheel)
"$python" - "$checkout/pyproject.toml" >lowest.txt <<'END'
import re, sys, tomllib
with open(sys.argv[1], "rb") as file:
    project = tomllib.load(file)["project"]
for needs in project["dependencies"], *project["optional-dependencies"].values():
    for need in needs:
        if bound := re.match(r"([\w.-]+)(\[.*\])?>=([\w.]+)", need):
            print(f"{bound[1]}=={bound[3]}")
END
step "The lowest versions: $(xargs <lowest.txt)"

step "Only the required packages"
environment "$python" --only-binary :all: --constraint lowest.txt "$wheel" pytest
run_tests "$@"

step "Every extra"
environment "$python" --only-binary :all: --constraint lowest.txt "${wheel}[test]"
run_tests "$@"
