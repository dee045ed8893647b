"""Do the rows thin out between two clusters? A test for each pair of neighbours.

Each row of the pair is placed by its signed distance from the border between the two. If they
are one cloud cut in two, rows are at least as dense at the border as on one of its sides. So a
valley is a stretch around the border that is emptier than a stretch on each side.

Three things would make a valley in a single cloud, and each is undone:

- A border that was fitted to a row keeps away from it. So other rows fit the one that places it.
- Two cells of a cloud meet at a neck if a third is wedged between them, or if the cloud bends. So
  only the rows that face the border are counted.
- Calling the rows near the border noise empties it. So noise counts with the nearest cluster.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clusterval._inputs.partition import Partition
from clusterval._kernels.arguments import Groups
from clusterval._runtime.threads import Runner
from clusterval._stats.coordinates import Coordinates
from clusterval._stats.distances.transforms import row_products
from clusterval._stats.groups import group_rows
from clusterval.typing import Codes, Floats, Integers, Mask

# A smaller cluster cannot be tested, and its rows count like noise.
FEWEST_ROWS = 4
# A pair is thinned evenly until its smaller cluster has the first number of rows, and its larger
# one no more than the second. More rows would only find dips too shallow to count.
PAIR_ROWS, MOST_PAIR_ROWS = 500, 20_000
# Rows that stand for the clusters' shapes: of each cluster, and in all. Their pairs are measured.
LANDMARKS_EACH, LANDMARKS = 60, 1500
# Rows averaged for a centre, if clusters are few. Its error is then small beside a cluster's width.
CENTRE_ROWS, ALL_CENTRE_ROWS, FEWEST_CENTRE_ROWS = 500, 20_000, 16
# A centre stands for its cluster alone if it is the nearest centre to this share of the landmarks.
ROUND = 0.9
# Each cluster is tested against this many others. More would seldom touch it.
NEIGHBORS = 4
# The landmarks nearest a border, which decide where third clusters cut into it.
NEAR_LANDMARKS = 128
FOLDS = 4
# A straight border settles a pair if it misplaces at most this share of the smaller cluster, and
# has a valley with this p-value. A bent one, which takes longer to find, is tried otherwise.
STRAIGHT_ERRORS, CLEAR = 0.02, 0.01
# Nearest rows flatter labels that were made from them. So a bent border may misplace only this
# share, and a third as many rows as the straight one. If that one fits too, it pays this factor.
BENT_ERRORS, SECOND_LOOK = 0.05, 4
# A bent border is found from the 3 nearest among so many rows of each side, if they have enough.
BENT_ROWS, FEWEST_BENT_ROWS, NEAREST = 400, 15, 3
# Nearest rows tell only of shapes with few dimensions, so wider rows are projected to this many.
SHAPE_WIDTH = 24
# The first share of each side marks out the border; the second share of those rows lies within it.
INNERMOST, WITHIN = 0.15, 0.9

# The stretches that are compared. A floor reaches this share of the smaller side's rows each way:
# from the bare gap, for clusters with sharp edges, to a wide one, for those that overlap.
FLOORS = np.array([0, 0.05, 0.12, 0.25])
# A peak runs between these quantiles of the rows beyond the floor.
PEAKS = np.array([(0, 0.4), (0, 0.85), (0.2, 0.75), (0, 1)])
# The p-value is multiplied by this for the choice among them, and for the clusterer's own search
# for an empty place to cut. benchmarks/selection.py measures how often it is then small by chance.
SEARCH = 3
# A shallower dip counts as none, however many rows show it: gentle bends make as much.
LEAST_DEPTH = 0.3
PROFILE_BINS = 30
# Products computed at a time, which bounds memory.
BLOCK_CELLS = 1 << 20


class Valley(NamedTuple):
    """What the test of one pair found."""

    depth: float
    """1 less the density at the border over that of the lower side; NaN if rows were too few."""
    pvalue: float
    facing: float
    """The share of the pair's rows that face each other, and not a third cluster."""
    n_rows: int
    """The rows counted on the smaller side."""
    profile: Integers
    """Shape (3, PROFILE_BINS): each cluster's rows, then noise, with the border in the middle."""


@dataclass(frozen=True, eq=False)
class _Landmarks:
    """Some rows of each cluster and its centre, in order of cluster."""

    points: Floats
    clusters: Integers
    rows: Integers
    """Each one's position in X; -1 for a centre."""

    def __getitem__(self, kept: Mask | Integers) -> "_Landmarks":
        return _Landmarks(self.points[kept], self.clusters[kept], self.rows[kept])


class Valleys:
    """The valleys of one labeling, measured on request.

    `codes` numbers each row's cluster from 0 to k - 1, and is k for noise. Every cluster has at
    least `FEWEST_ROWS`. At most `most_noise` noise rows are read.
    """

    def __init__(
        self, read: Coordinates, codes: Codes, k: int, seed: int, most_noise: int, runner: Runner
    ) -> None:
        self._read, self._seed, self._runner, self.k = read, seed, runner, k
        sizes = np.bincount(codes, minlength=k + 1)
        self._members = group_rows(Partition(codes, np.arange(k + 1), sizes), runner)
        self.sizes, rng = sizes[:k], np.random.default_rng(seed)
        self._sketch = None
        if read.width > SHAPE_WIDTH:
            self._sketch = rng.normal(size=(SHAPE_WIDTH, read.width))
        self._find_landmarks(rng)
        noise = self._members.of(range(k, k + 1))
        wanted = min(int(len(noise) * min(PAIR_ROWS / self.sizes.min(), 1)) + 1, most_noise)
        self._noise_rate = min(wanted / max(len(noise), 1), 1) if len(noise) else 1.0
        noise = _draw(noise, self._noise_rate, rng)
        owners = self.nearest_cluster(noise)
        starts = np.append(0, np.bincount(owners, minlength=k).cumsum())
        self._noise = Groups(noise[owners.argsort(kind="stable")], starts)

    def nearest_cluster(self, positions: Integers) -> Integers:
        """The cluster that has the landmark nearest to each of these rows."""
        marks, found = self._marks, np.zeros(len(positions), np.int64)
        step = max(BLOCK_CELLS // max(marks.points.shape), 1)
        for start in range(0, len(positions), step):
            squares = self._squares(self._read(positions[start : start + step]), marks.points)
            found[start : start + step] = marks.clusters[squares.argmin(axis=1)]
        return found

    def distances_from(self, cluster: int) -> Floats:
        """Shape (k,): the least distance between its landmarks and each other cluster's.

        That is between centres in many dimensions, and between the nearest rows in few.
        """
        own = self._marks.points[self._starts[cluster] : self._starts[cluster + 1]]
        squares = self._squares(own, self._marks.points, self._lengths).min(axis=0)
        distances = np.sqrt(np.minimum.reduceat(squares, self._starts[:-1]))
        distances[cluster] = np.inf
        return distances

    def neighbors(self, clusters: Integers | None = None) -> dict[tuple[int, int], bool]:
        """The pairs worth testing, and whether each is a closest link.

        For all clusters, those links are the shortest tree that spans them. For some, they go to
        each one's nearest.
        """
        pairs: dict[tuple[int, int], bool] = {}
        reach, parent = np.full(self.k, np.inf), np.zeros(self.k, np.int64)
        is_outside, cluster = np.ones(self.k, bool), 0
        for step in range(self.k if clusters is None else len(clusters)):
            cluster = cluster if clusters is None else int(clusters[step])
            distances = self.distances_from(cluster)
            count = min(NEIGHBORS, self.k - 1)
            for other in np.argpartition(distances, count - 1)[:count].tolist():
                pairs.setdefault(ordered(cluster, other), False)
            pairs[ordered(cluster, int(distances.argmin()))] = True
            is_outside[cluster] = False
            if clusters is None and is_outside.any():  # A step of Prim's algorithm.
                parent[distances < reach] = cluster
                reach = np.minimum(reach, distances)
                cluster = int(np.flatnonzero(is_outside)[reach[is_outside].argmin()])
                pairs[ordered(cluster, int(parent[cluster]))] = True
        return dict(sorted(pairs.items()))

    def test(self, first: int, second: int) -> Valley:
        """Look for a valley between two clusters. The result does not depend on other calls."""
        rng, pair = np.random.default_rng([self._seed, first, second]), [first, second]
        smaller, larger = sorted(self.sizes[pair])
        rate = min(PAIR_ROWS / smaller, MOST_PAIR_ROWS / larger, self._noise_rate)
        parts = [_draw(self._members.of(range(c, c + 1)), rate, rng) for c in pair]
        noise = np.concatenate([self._noise.of(range(c, c + 1)) for c in pair])
        parts.append(_draw(noise, rate / self._noise_rate, rng))
        rows, sides = np.concatenate(parts), np.repeat(np.arange(3), [len(part) for part in parts])
        step = self._centres[second] - self._centres[first]
        points, kept = self._read.for_density(rows, step, rng)
        rows, sides = rows[kept], sides[kept]
        if (fewest := np.bincount(sides, minlength=2)[:2].min()) < FEWEST_ROWS:
            return _measure(np.empty(0), sides[:0], 1.0)
        places, normal = self._across_straight(points, sides)
        border, errors = _border(places, sides)
        places -= border
        along = np.einsum("f,f", step, normal)
        feet = points - places[:, None] * (step / along if along > 0 else normal)
        kept = self._faces_straight(feet, places, rows, pair)
        facing = kept.mean()
        kept[kept] = self._within_border(feet[kept], places[kept])
        straight = _measure(places[kept], sides[kept], facing)
        fits, is_clear = errors <= STRAIGHT_ERRORS * fewest, straight.pvalue <= CLEAR
        if (fits and is_clear) or fewest < FEWEST_BENT_ROWS:
            return straight
        places, reach = self._across_bent(points, sides)
        border, bent_errors = _border(places, sides)
        if bent_errors > min(errors / 3, BENT_ERRORS * fewest):
            return straight
        kept = self._faces_bent(points, sides, reach, pair)
        bent = _measure(places[kept] - border, sides[kept], kept.mean())
        if fits:
            bent = bent._replace(pvalue=bent.pvalue * SECOND_LOOK)
        return straight if (fits or is_clear) and straight.pvalue <= bent.pvalue else bent

    def _find_landmarks(self, rng: np.random.Generator) -> None:
        """Sample each cluster for its centre, its radius and its landmarks."""
        k, members = self.k, self._members
        each = int(np.clip(ALL_CENTRE_ROWS // k, FEWEST_CENTRE_ROWS, CENTRE_ROWS))
        n_marks = min(LANDMARKS_EACH, LANDMARKS // k)
        self._centres, self.radii = np.empty((k, self._read.width)), np.empty(k)
        marks, batch = [], max(BLOCK_CELLS // (each * self._read.width), 1)
        for start in range(0, k, batch):
            some = np.arange(start, min(start + batch, k))
            counts = np.minimum(self.sizes[some], each)
            clusters, firsts = some.repeat(counts), counts.cumsum() - counts
            turns = np.arange(len(clusters)) - firsts.repeat(counts)
            # One row from each of equal runs of the cluster, since files often come sorted.
            runs = (turns + rng.random(len(turns))) * (self.sizes[some] / counts).repeat(counts)
            rows = members.rows[members.starts[clusters] + runs.astype(np.int64)]
            points = self._read(rows)
            self._centres[some] = np.add.reduceat(points, firsts) / counts[:, None]
            squares = np.square(points - self._centres[clusters]).sum(axis=1)
            self.radii[some] = np.sqrt(np.add.reduceat(squares, firsts) / counts)
            is_mark = turns * n_marks % counts.repeat(counts) < n_marks
            marks.append((points[is_mark], clusters[is_mark], rows[is_mark]))
        marks.append((self._centres, np.arange(k), np.full(k, -1)))
        found = _Landmarks(*map(np.concatenate, zip(*marks, strict=True)))
        found = found[found.clusters.argsort(kind="stable")]
        is_centre, is_round, is_inside = found.rows < 0, np.ones(k, bool), np.ones(k, bool)
        if n_marks > 1:
            is_right = self._squares(found.points, self._centres).argmin(axis=1) == found.clusters
            is_round = np.bincount(found.clusters, is_right) >= ROUND * np.bincount(found.clusters)
            for cluster in np.flatnonzero(~is_round):  # A ring's centre is no part of the ring.
                own = found.points[found.clusters == cluster]
                gaps = np.sort(self._squares(own, own), axis=1)[:, 1]
                is_inside[cluster] = gaps[-1] <= gaps[:-1].max()
        is_kept = ~is_centre | is_inside[found.clusters]
        self._marks = found[is_kept]
        self._stand_ins = found[is_kept & (is_centre | ~is_round[found.clusters])]
        self._starts = self._marks.clusters.searchsorted(np.arange(k + 1))
        self._lengths = _squared_lengths(self._marks.points)

    def _across_straight(self, points: Floats, sides: Integers) -> tuple[Floats, Floats]:
        """Each row's place along a line that other rows chose, and the mean of those lines.

        The line is Fisher's, with the covariance shrunk by how few rows there are for the features.
        """
        n, d = int(np.count_nonzero(sides < 2)), points.shape[1]
        folds = np.arange(len(points)) % FOLDS
        trains = (folds[:n] != np.arange(FOLDS)[:, None]) & (
            sides[:n] == np.arange(2)[:, None, None]
        )
        counts = trains.sum(axis=2, keepdims=True)
        means = self._products((trains / counts).reshape(-1, n), points[:n].T).reshape(2, FOLDS, d)
        lines = means[1] - means[0]
        if (shrinkage := 0.05 + 4 * d / (n - n / FOLDS)) < 1:
            centres = means.mean(axis=1)
            offsets, drifts = points[:n] - centres[sides[:n]], means - centres[:, None]
            held = np.array([self._products(*[offsets[f::FOLDS].T] * 2) for f in range(FOLDS)])
            scatter = held.sum(axis=0) - held - np.einsum("sfi,sfj->fij", drifts * counts, drifts)
            scatter /= np.maximum(np.einsum("fii->f", scatter) / d, 1e-300)[:, None, None]
            scatter = (1 - shrinkage) * scatter + shrinkage * np.eye(d)
            lines = np.linalg.solve(scatter, lines[..., None])[..., 0]
        lines /= np.maximum(np.sqrt(_squared_lengths(lines)), 1e-300)[:, None]
        places = self._products(points - means.mean(axis=(0, 1)), lines)
        return places[np.arange(len(points)), folds], lines.mean(axis=0)

    def _across_bent(self, points: Floats, sides: Integers) -> tuple[Floats, Floats]:
        """Each row's signed distances from the middle of the gap, and to the far side.

        In the gap, the first is half the difference of the distances to the two sides. Beyond it
        only one of them grows, so that part counts in full. The nearest rows across give the gap.
        """
        points, nearest, lengths = self._narrow(points), [], []
        for side in range(2):
            among = np.flatnonzero(sides == side)[:BENT_ROWS]
            squares = self._to_others(points, among)
            found = squares.argpartition(NEAREST - 1)[:, :NEAREST]
            nearest.append(among[found])
            lengths.append(np.sqrt(np.take_along_axis(squares, found, 1)).mean(axis=1))
        lead = lengths[0] - lengths[1]
        across = np.where(lead[:, None] > 0, *nearest)
        beyond = np.maximum(np.abs(lead) - np.abs(lead[across]).mean(axis=1), 0)
        return (lead + np.sign(lead) * beyond) / 2, np.copysign(np.maximum(*lengths), lead)

    def _faces_bent(self, points: Floats, sides: Integers, reach: Floats, pair: list[int]) -> Mask:
        """Whether no third cluster lies in the ball that spans each row's way to the far side.

        `reach` is the length of that way, and is negative on the first side.
        """
        thirds = self._marks[~np.isin(self._marks.clusters, pair) & (self._marks.rows >= 0)]
        points, marks = self._narrow(points), self._narrow(thirds.points)
        faces = np.ones(len(points), bool)
        for far, near in enumerate([reach > 0, reach <= 0] if len(marks) else []):
            onward = self._squares(marks, points[sides == far][:BENT_ROWS]).min(axis=1)
            useful = onward.argsort()[:NEAR_LANDMARKS]
            detours = (self._squares(points, marks[useful]) + onward[useful]).min(axis=1)
            faces[near] = (detours > reach**2)[near]
        return faces

    def _faces_straight(
        self, feet: Floats, places: Floats, rows: Integers, pair: list[int]
    ) -> Mask:
        """Whether each row's foot on the border belongs to the pair, and not to a third cluster."""
        marks = self._stand_ins
        if len(marks.rows) > NEAR_LANDMARKS:
            middle = feet[np.abs(places).argsort()[: len(feet) // 10 + 1]].mean(axis=0)
            distances = self._squares(middle[None], marks.points)[0]
            marks = marks[distances.argpartition(NEAR_LANDMARKS)[:NEAR_LANDMARKS]]
        squares = self._squares(feet, marks.points)
        squares[rows[:, None] == marks.rows] = np.inf
        owners = marks.clusters[squares.argmin(axis=1)]
        return (owners == pair[0]) | (owners == pair[1])

    def _within_border(self, feet: Floats, places: Floats) -> Mask:
        """Whether each row's foot falls among those of the rows that are nearest the border."""
        order = places.argsort()
        n_left = int(np.count_nonzero(places < 0))
        if len(feet) <= 2 * FEWEST_BENT_ROWS or feet.shape[1] == 1:
            return np.ones(len(feet), bool)
        count = max(int(INNERMOST * min(n_left, len(feet) - n_left)), 2 * NEAREST)
        inner = order[max(n_left - count, 0) : n_left + count]
        reach = np.partition(self._to_others(self._narrow(feet), inner), NEAREST - 1)[
            :, NEAREST - 1
        ]
        # The last term is for rows on one line, whose feet differ by rounding alone.
        limit = np.sort(reach[inner])[int(WITHIN * len(inner))] + 1e-9 * np.square(places).mean()
        return reach <= limit

    def _to_others(self, points: Floats, among: Integers) -> Floats:
        """The squared distance from each point to those at these positions; infinite to itself."""
        squares = self._squares(points, points[among])
        squares[among, np.arange(len(among))] = np.inf
        return squares

    def _narrow(self, points: Floats) -> Floats:
        return points if self._sketch is None else self._products(points, self._sketch)

    def _products(self, left: Floats, right: Floats) -> Floats:
        return row_products(left, right, self._runner)

    def _squares(self, left: Floats, right: Floats, lengths: Floats | None = None) -> Floats:
        """The squared distance from each row of `left` to each of `right`, given their lengths."""
        squares = self._products(-2 * left, right)
        squares += _squared_lengths(right) if lengths is None else lengths
        squares += _squared_lengths(left)[:, None]
        return np.maximum(squares, 0, out=squares)


def ordered(first: int, second: int) -> tuple[int, int]:
    """A pair of clusters, the lower number first."""
    return (first, second) if first < second else (second, first)


def _squared_lengths(points: Floats) -> Floats:
    return np.einsum("if,if->i", points, points)


def _draw(rows: Integers, rate: float, rng: np.random.Generator) -> Integers:
    """That share of the rows, in random order."""
    return (
        rows[rng.choice(len(rows), round(rate * len(rows)), replace=False)] if len(rows) else rows
    )


def _border(places: Floats, sides: Integers) -> tuple[float, int]:
    """The place that best parts side 0 from side 1, and the rows that it misplaces."""
    order = places[sides < 2].argsort()
    places, is_second = places[order], sides[order]
    errors = (2 * is_second - 1).cumsum()[:-1] + np.count_nonzero(is_second == 0)
    best = np.flatnonzero(errors == errors.min())
    at = best[(places[best + 1] - places[best]).argmax()]
    return (places[at] + places[at + 1]) / 2, int(errors[at])


def _measure(places: Floats, sides: Integers, facing: float) -> Valley:
    """Compare the density of the places around 0 with that on each side of it.

    Where the density is even, the gaps between rows are exponential. The share of a floor and a
    peak that the peak's gaps take up then has a beta distribution. A floor of few rows could have
    been put in many places, so its p-value is multiplied by their number.
    """
    from scipy.special import betainc

    both = np.sort(-places[places < 0]), np.sort(places[places >= 0])
    if (n_rows := min(map(len, both))) < FEWEST_ROWS - 1:
        return Valley(np.nan, 1.0, float(facing), n_rows, np.zeros((3, PROFILE_BINS), np.int64))
    edges = (FLOORS * n_rows).astype(int)[:, None]
    floor_widths, floor_gaps = both[0][edges] + both[1][edges], 2 * edges + 1
    pvalues, depths, each = np.zeros(len(FLOORS)), np.ones(len(FLOORS)), np.arange(len(FLOORS))
    for side in both:
        starts, stops = edges + np.rint(PEAKS.T[:, None] * (len(side) - 1 - edges)).astype(int)
        widths, gaps = side[stops] - side[starts], stops - starts
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = floor_gaps * widths / (floor_widths * gaps)
            chances = betainc(gaps, floor_gaps, widths / (widths + floor_widths))
        chances[~np.isfinite(ratios)] = ratios[~np.isfinite(ratios)] = 1
        best = chances.argmin(axis=1)
        pvalues = np.maximum(pvalues, chances[each, best])
        depths = np.minimum(depths, 1 - ratios[each, best])
    pvalues *= SEARCH * np.maximum(n_rows / (2 * floor_gaps[:, 0]), 1)
    pvalues = np.where(depths >= LEAST_DEPTH, pvalues.clip(max=1), 1)
    floor = pvalues.argmin() if pvalues.min() < 1 else -1
    reach = max(side[int(0.95 * len(side))] for side in both) * 1.1 or 1.0
    bins = (places / reach + 1) * (PROFILE_BINS / 2)
    shown = (bins >= 0) & (bins < PROFILE_BINS)
    cells = sides[shown] * PROFILE_BINS + bins[shown].astype(int)
    profile = np.bincount(cells, minlength=3 * PROFILE_BINS).reshape(3, -1)
    # The last digits are noise, and LAPACK's threads could change them.
    depth, pvalue = round(max(float(depths[floor]), 0), 4), float(f"{pvalues[floor]:.4g}")
    return Valley(depth, pvalue, float(facing), n_rows, profile)
