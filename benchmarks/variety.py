"""Measures how varied sets are, and looks for near-duplicates that a build has let through.

Variety is the cells that a set fills in the map of complexity against difficulty, and the distance
between its shapes.

python -m benchmarks.variety data/builds/large egad-labelled    # The second from `hardgrasp label`.

Sets are compared at equal sizes too, since more objects fill more cells.
"""

import argparse

import numpy as np
from scipy.spatial.distance import pdist, squareform
from trimesh.sample import sample_surface

from earl.overlap import overlaps
from grasp_data import open_generation

DRAWS = 200
"""The number of random subsets over which a figure at equal sizes is averaged."""
MOST_SHAPES = 400
"""The most objects of a set between which distances are measured."""
CHECKED = 100
"""The number of objects whose overlap with every other one is computed."""


def cells(places, bins):
    """Counts the cells of a `bins` by `bins` map that the (N, 2) `places` fill."""
    return len(np.unique((places * bins).astype(int).clip(0, bins - 1), axis=0))


def distribution(o):
    """Returns an object's shape distribution (Osada et al., 2002).

    That is the histogram of the distances between points of its surface, divided by their mean.
    """
    distances = pdist(sample_surface(o.mesh(), 400, seed=0)[0])
    return np.histogram(distances / distances.mean(), 32, (0, 3))[0] / len(distances)


def report_overlaps(whole, rng):
    """Prints how many of a sample of objects overlap another by more than the set allows."""
    shapes = whole.read("objects/voxels")
    limit = whole.settings["max_overlap"]
    rows = rng.permutation(len(shapes))[:CHECKED]
    most = np.array([np.delete(overlaps(shapes[i], shapes), i).max() for i in rows])
    print(
        f"  of {len(rows)} set against all: {(most > limit).sum()} overlap one by over "
        f"{limit}; at most {most.max():.3f}"
    )


def report_coverage(whole, subset_size, rng):
    """Prints the cells of the map that random subsets fill, and those that the growing set does."""
    places = np.c_[whole.read("objects/complexity"), 1 - whole.stable_shares()]
    for what, column in zip(("complexity", "difficulty"), places.T, strict=True):
        print(f"  {what}: {column.min():.2f} to {column.max():.2f}, mean {column.mean():.2f}")
    for bins in (7, 25):
        filled = [cells(rng.permutation(places)[:subset_size], bins) for _ in range(DRAWS)]
        growth = [cells(places[: len(places) // k], bins) for k in (8, 4, 2, 1)]
        print(
            f"  cells of {bins}²: {np.mean(filled):.1f} ± {np.std(filled):.1f} by {subset_size} "
            f"objects; by the first eighth to all: {growth}"
        )


def report_distances(whole, subset_size, rng):
    """Prints the mean distance between two shapes, and that to the nearest in a random subset."""
    chosen = np.sort(rng.permutation(len(whole))[:MOST_SHAPES]).tolist()
    apart = squareform(pdist([distribution(whole[i]) for i in chosen], "cityblock"))
    np.fill_diagonal(apart, np.nan)
    draws = (rng.permutation(len(apart))[:subset_size] for _ in range(DRAWS))
    nearest = np.mean([np.nanmin(apart[np.ix_(d, d)], axis=1).mean() for d in draws])
    print(
        f"  distance between shapes: {np.nanmean(apart):.3f}; "
        f"to the nearest of {subset_size}, {nearest:.3f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--only-overlaps", action="store_true")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    sets = {name: open_generation(name) for name in args.sets}
    smallest_size = min(map(len, sets.values()))
    for name, whole in sets.items():
        print(f"{name}, {len(whole)} objects")
        if "max_overlap" in whole.settings:
            report_overlaps(whole, rng)
        if not args.only_overlaps:
            report_coverage(whole, smallest_size, rng)
            report_distances(whole, smallest_size, rng)


if __name__ == "__main__":
    main()
