#!/usr/bin/env bash
# Installs HEAD from source in the ways that users do. Needs git, and a C compiler with OpenMP.
source "$(dirname "$0")/common.sh"

main_job='import clusterval as cv; assert cv.silhouette_score([0, 0, 4, 4], list("aabb")) == 1'
git clone --quiet "$checkout" clone

step "pip install git+file://..."
environment "$python" "git+file://$scratch/clone"
env/bin/python -c "$main_job"

step "pip install . and use it from that folder, which holds the package's source"
env/bin/python -m pip uninstall --quiet --yes fast-clusterval
(
  cd clone
  ../env/bin/python -m pip install --quiet .
  ../env/bin/python benchmarks/demo.py
  ../env/bin/clusterval --version
  if ../env/bin/python -c "$main_job" 2>../log; then exit; fi
  grep "hides the installed package" ../log || fail "the import failed unexplained: $(cat ../log)"
)

step "A compiler without OpenMP fails the build"
cat >cc-without-openmp <<END
#!/bin/sh
case "\$*" in *-fopenmp*) exit 1 ;; esac
exec ${CC:-cc} "\$@"
END
chmod +x cc-without-openmp
if CC=$scratch/cc-without-openmp env/bin/python -m pip wheel --no-deps ./clone >log 2>&1; then
  fail "the build went ahead without OpenMP"
fi
grep -i 'error.*openmp' log || fail "the build failed for another reason: $(cat log)"
