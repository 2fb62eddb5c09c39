"""The three genomes, through their one interface."""

from pathlib import Path

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from earl.policy import Context
from earl.population import Couple
from grasp_data import open_generation
from grasp_sim import Setup
from grasp_sim.shapes import Part
from grasp_sim.shapes.exact import surface_of
from grasp_sim.shapes.primitives import Primitive
from hardgrasp.pipeline.config.search import SearchSettings
from hardgrasp.pipeline.config.shapes import ShapeSettings
from hardgrasp.pipeline.search.agents import make_agent
from hardgrasp.pipeline.search.genomes import shape_space

RNG = np.random.default_rng


def mesh_of(space, genome):
    body = space.solid(genome).body
    return trimesh.Trimesh(body.vertices, body.faces)


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    """Of a steel sleeve, whose wall is 1 mm thick."""
    sleeve = Manifold.cylinder(60, 15, 15, 16) - Manifold.cylinder(60, 14, 14, 16)
    trimesh.Trimesh(*surface_of(sleeve)).export(path := tmp_path_factory.mktemp("in") / "a.stl")
    return shape_space(ShapeSettings(meshes=[str(path)], units="mm", density=7850.0))


@pytest.fixture(params=["voxels", "parts", "variants"])
def space(request, variants):
    kind = request.param
    return variants if kind == "variants" else shape_space(ShapeSettings(genome=kind))


def test_every_edit_makes_sound_solids_that_are_like_their_parents(space):
    rng = RNG(0)
    parents = [space.random(rng) for _ in range(12)]
    strangers = np.concatenate(
        [space.similarities(g, np.stack(parents[: i + 1])) for i, g in enumerate(parents[1:])]
    )
    for edit in [*space.edits, lambda g, rng, _: space.cross(g, parents[0], rng)]:
        pairs = [(g, space.legalise(edit(g, rng, 0.5))) for g in parents]
        changed = [(g, c) for g, c in pairs if c is not None and space.key(c) != space.key(g)]
        assert changed
        for _, child in changed:
            mesh = mesh_of(space, child)
            assert mesh.is_volume
            assert mesh.body_count == 1
            assert space.solid(child).mass / mesh.volume <= 7851
        alike = [space.similarities(child, np.stack([g]))[0] for g, child in changed]
        assert np.median(alike) > np.median(strangers)


def test_earls_policy_proposes_for_each(space):
    genome = space.random(RNG(0))
    agent = make_agent(SearchSettings(), space, Setup())
    context = Context(np.stack([genome]), np.ones(1))
    (children,) = agent.act([Couple(genome, 1, genome, 1, genome)], context, 12, RNG(0)).children
    assert len({space.key(c) for c in map(space.legalise, children) if c is not None}) > 4


def test_size_and_mass_are_genes_only_where_the_settings_say_so():
    def sizes_and_masses(**settings):
        space, rng = shape_space(ShapeSettings(**settings)), RNG(0)
        parent = space.random(rng)
        children = (space.legalise(space.mutate(parent, rng, 4)) for _ in range(8))
        solids = [space.solid(child) for child in children if child is not None]
        return {solid.voxel_size for solid in solids}, {solid.mass for solid in solids}

    assert sizes_and_masses() == ({0.01}, {0.2})
    assert sizes_and_masses(evolve_mass=True, mass=0.3) == ({0.01}, {0.3})
    sizes, masses = sizes_and_masses(size_range=1.2, evolve_mass=True)
    assert 0.01 / 1.2 <= min(sizes) < max(sizes) <= 0.012
    assert 0.05 <= min(masses) < max(masses) <= 0.5


def test_more_random_parts_are_long_and_heavy_if_mass_is_a_gene():
    def share(**settings):
        space, rng = shape_space(ShapeSettings(genome="parts", **settings)), RNG(0)
        bodies = [space.solid(space.random(rng)).body for _ in range(40)]
        assert max(body.mass for body in bodies) <= 0.5
        return np.mean([body.mass > 0.25 and body.radius > 0.06 for body in bodies])

    assert share(evolve_mass=True) > 0.25 > 1.5 * share()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_stored_objects_size_and_mass_become_its_genes(version):
    with open_generation(Path(__file__).parents[2] / f"format_{version}/build") as stored:
        o = stored[0]
    side = len(o.voxels)
    genes = {"size_range": 1.5, "evolve_mass": True, "min_fill": 0.01, "max_fill": 0.9}
    space = shape_space(ShapeSettings(grid=side, extent=1.2 * side * o.voxel_size, **genes))
    solid = space.solid(space.legalise(space.genome_of(o)))
    of_steel = 7850 * trimesh.Trimesh(solid.body.vertices, solid.body.faces).volume
    assert solid.voxel_size == o.voxel_size
    assert solid.mass == pytest.approx(min(o.mass, of_steel), rel=1e-4)


def test_facets_are_flat_and_meet_at_sharp_edges():
    space = shape_space(ShapeSettings(max_fill=0.5))
    roof = np.array([(0.8, 0, 0.6, 9.6), (-0.8, 0, 0.6, 0), *np.zeros((3, 4))])
    block = np.pad(np.ones((8, 8, 10), bool), [(2, 2), (2, 2), (1, 1)])
    mesh = mesh_of(space, space.legalise(space.packed(block, roof)))
    assert mesh.area_faces[mesh.face_normals @ roof[0, :3] > 0.9999].sum() > 0.15 * mesh.area
    ridge = np.isclose(mesh.face_adjacency_angles, 2 * np.arcsin(0.8))
    assert np.ptp(mesh.vertices[mesh.face_adjacency_edges[ridge], 1]) > 0.05


def test_no_voxel_object_is_denser_than_steel():
    space = shape_space(ShapeSettings(mass=1.5))
    volumes = [mesh_of(space, space.random(RNG(seed))).volume for seed in range(20)]
    assert 1.5 / 7850 <= min(volumes) < 1.3 * 1.5 / 7850


def test_a_variant_stays_within_its_bound_and_keeps_its_wall_and_bore(variants):
    part, rng = variants._parts[0], RNG(0)
    assert variants.solid(variants.given[0]) is part.solid
    furthest = 0
    for _ in range(8):
        genome = variants.mutate(variants.random(rng), rng, 8)
        shape, mesh = variants.solid(genome).shape, mesh_of(variants, genome)
        moved = np.linalg.norm(shape.vertices - part._vertices, axis=1).max()
        assert moved <= 0.002 + 1e-9
        assert mesh.euler_number == 0
        assert variants.solid(genome).mass == pytest.approx(7850 * mesh.volume, rel=1e-4)
        outer = np.hypot(*part._vertices[:, :2].T) > 0.0145
        walls = [
            mesh.submesh([side[mesh.faces].all(axis=1)], append=True) for side in (outer, ~outer)
        ]
        gaps = trimesh.proximity.closest_point_naive(walls[0], walls[1].vertices[::40])[1]
        assert 0.0007 < gaps.min() <= gaps.max() < 0.0013
        furthest = max(furthest, moved)
    assert furthest > 0.0019


def test_a_spike_does_not_make_a_part_unlike_itself_but_a_stretch_does():
    space, block = shape_space(ShapeSettings(genome="parts")), Primitive((0.05, 0.04, 0.03))
    spike = Primitive((0.004, 0.004, 0.09), anchor=(0, 0, 1), joint=(0, 0, -1))
    kinds = (
        (block,),
        (block, spike),
        (Primitive((0.1, 0.08, 0.06)),),
        (Primitive((0.09, 0.04, 0.03)),),
    )
    plain, *others = (space.genome(Part(primitives, 1050)) for primitives in kinds)
    assert list(space.similarities(plain, np.stack(others)) > 0.75) == [True, True, False]


def test_a_longer_antenna_makes_no_new_part():
    space, block = shape_space(ShapeSettings(genome="parts")), Primitive((0.02, 0.02, 0.02))
    twin = Primitive((0.02, 0.018, 0.018), anchor=(1, 0, 0), joint=(-1, 0, 0))
    antennas = (
        Primitive((0.001, 0.001, length), anchor=(0, 0, 1), joint=(0, 0, -1))
        for length in (0.15, 0.18)
    )
    short, long = (space.genome(Part((block, twin, own), 1050)) for own in antennas)
    assert space.similarities(short, long[None]) > 0.75


def test_parts_that_make_one_solid_need_one_evaluation():
    space, block = shape_space(ShapeSettings(genome="parts")), Primitive((0.05, 0.04, 0.03))
    hidden, jutting = (Primitive((0.01, 0.01, length)) for length in (0.01, 0.06))
    kinds = ((block,), 1050), ((block, hidden), 1050), ((block, jutting), 1050), ((block,), 2700)
    plain, *others = (space.key(space.genome(Part(*kind))) for kind in kinds)
    assert [key == plain for key in others] == [True, False, False]
