"""Scores a million-point clustering exactly, and prints the scores and the time they took."""

import time

import numpy as np

import clusterval as cv


def main() -> None:
    rng = np.random.default_rng(0)
    n, d, k = 1_000_000, 16, 10
    truth = rng.integers(k, size=n)
    X = (rng.normal(scale=1.5, size=(k, d))[truth] + rng.normal(size=(n, d))).astype(np.float32)
    labels = np.where(rng.random(n) < 0.99, truth, rng.integers(k, size=n))

    cv.show_config()
    print(f"\n{n:,} points, {d} features, {k} clusters, 1% of the labels redrawn at random\n")
    for title, score, first in [
        ("Calinski-Harabasz", cv.calinski_harabasz_score, X),
        ("Davies-Bouldin", cv.davies_bouldin_score, X),
        ("ARI against the truth", cv.adjusted_rand_score, truth),
        ("AMI against the truth", cv.adjusted_mutual_info_score, truth),
        ("silhouette (exact)", cv.silhouette_score, X),
    ]:
        start = time.perf_counter()
        value = score(first, labels)
        print(f"{title:22} {value:14,.6f} {time.perf_counter() - start:9.3f} s", flush=True)


if __name__ == "__main__":
    main()
