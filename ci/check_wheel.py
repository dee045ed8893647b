"""Checks that the installed package is a release wheel, running on the OpenMP that it bundles."""

from importlib import metadata

from threadpoolctl import threadpool_info

from clusterval._kernels.jobs import openmp_version

distribution = metadata.distribution("fast-clusterval")
ours = {file.locate().resolve() for file in distribution.files}
loaded = [pool["filepath"] for pool in threadpool_info() if pool["user_api"] == "openmp"]
licences = distribution.metadata.get_all("License-File")

assert "-abi3-" in distribution.read_text("WHEEL"), "not built for the stable ABI"
assert openmp_version(), "built without OpenMP"
assert any(file.samefile(path) for file in ours for path in loaded), f"OpenMP is from {loaded}"
assert any("omp/" in name for name in licences), "OpenMP's licence is not listed"
assert all(distribution.read_text(f"licenses/{name}") for name in licences), "a licence is missing"
