"""Checks that copies of a mesh get its split, and that other meshes are not taken for copies.

python -m benchmarks.splits MESH...      # No two of the meshes may be the same shape.
"""

import argparse
from collections import Counter

import numpy as np
import trimesh
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from grasp_data.splits import COPY, NEAR_COPY, signature_of, split_of


def copies_of(mesh, rng):
    """Yields the name, vertices and faces of three copies, each turned and in other units."""
    half = mesh.simplify_quadric_decimation(percent=0.5)
    stretched = mesh.copy().apply_scale(1 + 0.005 * np.eye(3)[rng.integers(3)])
    for kind, copy in {
        "as it is": mesh,
        "half the triangles": half,
        "0.5% longer": stretched,
    }.items():
        yield kind, 25.4 * Rotation.random(rng=rng).apply(np.array(copy.vertices)), copy.faces


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meshes", nargs="+")
    meshes = list(map(trimesh.load_mesh, parser.parse_args().meshes))
    rng = np.random.default_rng(0)
    counts = {}
    splits = [split_of(mesh.vertices, mesh.faces) for mesh in meshes]
    signatures = [signature_of(mesh.vertices, mesh.faces) for mesh in meshes]
    print(len(meshes), "meshes:", dict(Counter(splits)))
    for mesh, split, signature in zip(meshes, splits, signatures, strict=True):
        for kind, *surface in copies_of(mesh, rng):
            apart = np.linalg.norm(signature_of(*surface) - signature)
            other = split_of(*surface)
            counts.setdefault(kind, Counter()).update(
                {
                    "same split": int(other == split),
                    "train against test": int({split, other} == {"train", "test"}),
                    "known as a copy": int(apart < COPY),
                    "as a near-copy": int(apart < NEAR_COPY),
                }
            )
    for kind, found in counts.items():
        print(f"{kind}:", dict(found))
    apart = pdist(signatures)
    print(f"{(apart < NEAR_COPY).sum()} of {len(apart)} pairs of distinct meshes are near-copies")


if __name__ == "__main__":
    main()
