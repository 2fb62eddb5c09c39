"""What a mesh file weighs, and what is simulated in its place."""

import numpy as np
import pytest
import trimesh

from hardgrasp.pipeline.config.bodies import BodySettings, MeshSettings
from hardgrasp.pipeline.config.shapes import ShapeSettings
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.evaluate.simulation import id_of
from hardgrasp.pipeline.meshes.objects import read_objects
from tests.mesh_forms import obj


def box(*extents, at=(0, 0, 0)):
    return trimesh.creation.box(extents).apply_translation(at)


def read(path, **settings):
    (part,) = read_objects([path], MeshSettings(grid=4, **settings))
    return part


def test_a_mesh_has_the_density_of_water_unless_it_is_told(tmp_path):
    box(0.25, 0.03, 0.03).export(path := tmp_path / "bar.stl")
    (table := tmp_path / "parts.csv").write_text("file,density\nbar,2700")
    for settings, mass in [
        ({}, 0.225),
        ({"mass": 0.5}, 0.5),
        ({"density": 7850.0}, 1.76625),
        ({"mass": 0.5, "parts_table": str(table)}, 0.6075),
    ]:
        body = read(path, **settings).solid.body
        assert body.mass == pytest.approx(mass, rel=1e-4)
        assert body.inertia[0, 0] == pytest.approx(mass * 0.03**2 / 6, rel=1e-4)


def test_a_part_may_have_1_g_and_5_mm_and_no_less(tmp_path):
    box(5, 5, 5).export(path := tmp_path / "cube.stl")
    assert read(path, units="mm", density=8000.0).solid.mass == pytest.approx(0.001)
    with pytest.raises(BuildError, match=r"weighs 0.125 g at 1,000 kg/m3.*--density"):
        read(path, units="mm")
    with pytest.raises(BuildError, match=r"0.0045 m long"):
        read(path, units="mm", scale=0.9, mass=0.001)


def test_a_size_that_suits_both_metres_and_inches_needs_its_units(tmp_path):
    trimesh.creation.annulus(0.1, 0.22, 0.1).export(washer := tmp_path / "washer.stl")
    for settings in ({}, {"mass": 0.2}, {"density": 7850.0}):
        with pytest.raises(BuildError, match=r"--units in makes it 11\.2 mm.*--units m .* 440 mm"):
            read(washer, **settings)
    (table := tmp_path / "parts.csv").write_text("file,units\nwasher,m")
    for settings, length in [
        ({"units": "in"}, 0.011176),
        ({"units": "m"}, 0.44),
        ({"parts_table": str(table)}, 0.44),
        ({"scale": 0.5}, 0.22),
    ]:
        body = read(washer, mass=0.2, **settings).solid.body
        assert np.ptp(body.vertices, axis=0).max() == pytest.approx(length, rel=1e-4)

    box(0.33, 0.13, 0.03).export(hammer := tmp_path / "hammer.stl")
    assert read(hammer).solid.mass == pytest.approx(1.287)


def test_a_build_passes_on_whether_its_units_were_given():
    assert not ShapeSettings(grid=5).for_meshes().has_units
    assert ShapeSettings(units="mm").for_meshes(grid=6) == MeshSettings(units="mm", grid=6)
    assert ShapeSettings(units="m").for_meshes().has_units


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mass": 0.002}, r"2 g at 0\.25 kg/m3, which is lighter than air: check its --units"),
        ({"density": 7.85}, "give --density 7850"),
    ],
)
def test_no_part_has_a_density_near_zero(settings, cause, tmp_path):
    box(0.2, 0.2, 0.2).export(path := tmp_path / "cube.stl")
    with pytest.raises(BuildError, match=cause):
        read(path, **settings)


def test_a_fixed_mass_makes_no_voxel_object_denser_than_steel():
    assert [BodySettings().too_dense(cm3 * 1e-6) for cm3 in (25, 26)] == [True, False]
    assert not BodySettings(density=19300.0).too_dense(1e-6)


def test_a_fine_mesh_is_decimated_to_the_tolerance(tmp_path):
    trimesh.creation.icosphere(5, radius=0.03).export(path := tmp_path / "ball.ply")
    coarse, fine = (read(path, tolerance=t) for t in (3e-4, 1e-4))
    assert len(coarse.solid.body.faces) < len(fine.solid.body.faces) < 20_480
    for part, tolerance in ((coarse, 3e-4), (fine, 1e-4)):
        radii = np.linalg.norm(part.solid.body.triangles.mean(axis=1), axis=1)
        assert 0 < part.source.max_error <= tolerance
        assert np.abs(radii - 0.03).max() < tolerance + 1e-5  # The ball's own facets.


def test_overlapping_parts_weigh_what_their_union_does(tmp_path):
    parts = box(0.06, 0.02, 0.02, at=(1.03, 2.01, 0.01)) + box(
        0.02, 0.04, 0.02, at=(1.01, 2.02, 0.01)
    )
    parts.export(path := tmp_path / "parts.stl")
    body = read(path).solid.body
    assert body.mass == pytest.approx(0.032, rel=1e-4)
    np.testing.assert_allclose(-body.vertices.min(axis=0), (0.025, 0.015, 0.01), atol=1e-6)


@pytest.mark.parametrize("sides", [1, 2])
def test_a_box_with_a_hole_has_its_volume(sides, tmp_path):
    whole = box(60, 50, 40)
    faces = np.vstack([whole.faces[1:], whole.faces[1:, ::-1]][:sides])
    (path := tmp_path / "box.obj").write_text(
        obj(np.random.default_rng(0).permutation(faces), whole.vertices)
    )
    assert read(path, units="mm").solid.mass == pytest.approx(0.12, rel=0.02)


def test_the_user_is_told_when_an_opening_leaves_the_volume_in_doubt(tmp_path, capsys):
    ball = trimesh.creation.icosphere(1, radius=0.03)
    for name, lowest in (("holed.ply", -0.025), ("half.ply", 0)):
        ball.submesh([ball.triangles_center[:, 2] > lowest], append=True).export(tmp_path / name)
        read(tmp_path / name)
    (line,) = capsys.readouterr().err.splitlines()
    assert "half.ply has openings so large" in line


def test_a_cavity_elsewhere_makes_another_object_of_the_same_surface_and_mass(tmp_path):
    for name, x in (("a", 10), ("b", -10)):
        (cavity := box(20, 20, 20, at=(x, 0, 0))).invert()
        (box(60, 30, 30) + cavity).export(tmp_path / f"{name}.stl")
    a, b = read_objects([tmp_path], MeshSettings(units="mm", grid=4))
    assert (a.solid.mass, len(a.solid.body.faces)) == (b.solid.mass, 12) == (0.046, 12)
    assert id_of(a.solid) != id_of(b.solid)


def test_one_error_names_every_bad_file(tmp_path):
    (tmp_path / "card.obj").write_text("v 0 0 0\nv .05 0 0\nv 0 .08 0\nf 1 2 3")
    (tmp_path / "junk.stl").write_text("not a mesh")
    with pytest.raises(BuildError, match=r"card.obj encloses no volume.*junk.stl cannot be read"):
        read_objects([tmp_path], MeshSettings())
