import pickle

import numpy as np
import pytest
import trimesh

from grasp_sim.shapes import Part, random_part
from grasp_sim.shapes.part_edits import EDITS, stretch
from grasp_sim.shapes.parts import MATERIALS
from grasp_sim.shapes.primitives import OPENING, Primitive

BLOCK = Primitive((0.04, 0.03, 0.02))


@pytest.fixture(scope="module")
def parts():
    rng = np.random.default_rng(0)
    return [random_part(rng) for _ in range(150)]


def test_a_random_part_is_one_watertight_piece_of_a_real_material(parts):
    for part in parts:
        body = part.solid().body
        mesh = trimesh.Trimesh(body.vertices, body.faces)
        assert mesh.is_volume
        assert mesh.body_count == 1
        assert 0.015 <= mesh.extents.max() <= 0.25
        assert round(body.mass / mesh.volume) in MATERIALS.values()


def test_random_parts_range_from_washers_to_bottles(parts):
    extents = np.array([np.ptp(part.solid().body.vertices, axis=0) for part in parts])
    assert extents.max(axis=1).min() < 0.025
    assert extents.max() > 0.18
    assert extents.min() < 0.003


def test_a_part_comes_back_from_its_genes_and_from_a_worker(parts):
    for part in parts[:20]:
        for again in Part.from_genes(part.genes), pickle.loads(pickle.dumps(part)):
            assert np.array_equal(again.solid().body.vertices, part.solid().body.vertices)


@pytest.mark.parametrize(
    ("primitives", "cubic_mm"),
    [
        ([BLOCK], 40 * 30 * 20),
        ([Primitive(BLOCK.size, taper=(0.5, 1))], 30 * 30 * 20),
        ([Primitive(BLOCK.size, wall=0.001)], 40 * 30 * 20 - 38 * 28 * 19),
        ([Primitive(BLOCK.size, wall=0.001, through=True)], (40 * 30 - 38 * 28) * 20),
        ([BLOCK, Primitive((0.01, 0.01, 0.05), cut=True)], (40 * 30 - 100) * 20),
    ],
)
def test_volumes_are_exact(primitives, cubic_mm):
    assert Part(tuple(primitives), 1000).volume == pytest.approx(1e-9 * cubic_mm, rel=OPENING)


def test_loose_pieces_and_sealed_hollows_are_ill_formed():
    halved = (BLOCK, Primitive((0.002, 0.05, 0.05), cut=True))
    sealed = (BLOCK, Primitive((0.01, 0.01, 0.01), cut=True))
    assert not Part(halved, 1000).well_formed
    assert not Part(sealed, 1000).well_formed


def test_no_edit_is_strong_enough_to_make_a_primitive_longer_than_a_metre(parts):
    """One of 554 km, from an edit of about this strength, crashes manifold3d."""
    rng = np.random.default_rng(0)
    edited = [edit(list(part.primitives), rng, 20) for part in parts for edit in EDITS]
    assert max(max(p.size) for primitives in edited for p in primitives) == 1


def test_a_stretch_moves_a_turned_limb_along_with_its_body():
    limb = Primitive(
        (0.01, 0.008, 0.05), anchor=(1, 0, 0), joint=(0, 0, -1), turn=(0, np.pi / 2, 0)
    )
    rng = np.random.default_rng(0)
    for _ in range(10):
        body, moved = stretch([BLOCK, limb], rng, 1)
        factors = np.divide(body.size, BLOCK.size)
        assert np.ptp(factors) > 0.1
        assert np.divide(moved.size, limb.size) == pytest.approx(factors[::-1])
