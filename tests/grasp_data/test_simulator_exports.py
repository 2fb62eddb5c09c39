"""The MJCF and USD exports, as MuJoCo and OpenUSD read them."""

import json
import sys
from dataclasses import replace

import mujoco
import numpy as np
import pytest
import trimesh
from pxr import Sdf, Usd, UsdGeom, UsdPhysics, UsdValidation
from scipy.spatial.transform import Rotation

from benchmarks.exported_grasps import Rig
from grasp_data import DataError, Selection, export, exports
from grasp_data.gripper import open_boxes
from grasp_data.records import Source
from hardgrasp.flows.cli import main
from tests.grasp_data.sets import ON_END, block, from_above, row_of, stored

TURN = Rotation.from_rotvec((0.3, -0.5, 0.8)).as_matrix()
INERTIA = TURN @ np.diag([4e-5, 6e-5, 9e-5]) @ TURN.T


@pytest.fixture
def exported(tmp_path, no_workers):
    def run(format, objects, *flags, **physics):
        source, out = stored(tmp_path / "set", objects, **physics), tmp_path / "my export"
        assert main(["export", str(source), "--format", format, "--out", str(out), *flags]) == 0
        return out, list(json.loads((out / "objects.json").read_text()))

    return run


def as_hulls(objects):
    return [replace(o, pieces=(o.vertices,), piece_error=0.0) for o in objects]


def from_file(file, **fields):
    return block(source=Source(file, np.eye(4), 0.0, 0.0), names=(file,), **fields)


def test_an_object_loads_in_mujoco_with_its_mass_inertia_and_friction(exported):
    o = block(inertia=INERTIA, friction=0.25)
    out, (name,) = exported("mjcf", [o], friction=0.5, torsion=0.002)
    model = mujoco.MjModel.from_xml_path(str(out / f"{name}.xml"))
    body, axes = model.body(name), Rotation.from_quat(model.body(name).iquat, scalar_first=True)
    assert (model.nv, body.mass[0]) == (6, pytest.approx(o.mass))
    inertia = axes.as_matrix() @ np.diag(body.inertia) @ axes.as_matrix().T
    np.testing.assert_allclose(inertia, INERTIA, atol=1e-9)
    np.testing.assert_allclose(model.geom_friction[model.geom_contype > 0], [(0.25, 0.001, 0)])


@pytest.mark.parametrize("protocol", ["table", "shake"])
@pytest.mark.parametrize(("share", "holds"), [(0.9, True), (1.1, False)])
def test_the_exported_gripper_bears_what_coulombs_law_allows(exported, protocol, share, holds):
    """Two pads of 20 N at a friction of 0.3 bear 12 N."""
    o = block(friction=0.3)
    mass = share * 12 / 14.715
    o = replace(o, mass=mass, inertia=o.inertia * mass / o.mass)
    out, (name,) = exported("mjcf", [o], protocol=protocol)
    assert Rig(out, name).holds(0) == holds


def test_the_pads_reach_the_floor_of_a_recess_that_stored_pieces_fill(exported):
    """The block is 30 mm wide, and 27 mm between its two recesses."""
    solid = trimesh.creation.box((0.03, 0.12, 0.04))
    for x in (-0.015, 0.015):
        solid = solid.difference(
            trimesh.creation.box((0.003, 0.022, 0.1)).apply_translation((x, 0, 0))
        )
    o = block(vertices=np.array(solid.vertices), faces=np.array(solid.faces))
    out, (name,) = exported("mjcf", as_hulls([o]))
    rig = Rig(out, name)
    assert rig.holds(0)
    assert 2 * rig.data.joint("right_finger").qpos[0] == pytest.approx(0.027, abs=0.0003)


def test_the_grasps_come_with_their_placements(exported):
    o = block()
    out, (name,) = exported("mjcf", [o], "--confident-only")
    grasps = np.load(out / "grasps" / f"{name}.npz")
    np.testing.assert_allclose(
        grasps["placement"] @ grasps["pose"], [from_above(tips=0.015)], atol=1e-6
    )
    assert (grasps["kept"].tolist(), grasps["chance"].tolist()) == ([True], [1])


@pytest.mark.parametrize("format", ["mjcf", "usd"])
def test_every_object_has_a_name_that_usd_accepts(format, tmp_path):
    files = ["3 mm <bolt>.stl", "C:\\parts\\Träger.obj", "杯.stl"]
    objects = [from_file(file, id=f"{i}a") for i, file in enumerate(files)]
    sets = [
        stored(tmp_path / "one", objects),
        stored(tmp_path / "two", [block(id="3a").with_grasps(slice(0))]),
        stored(tmp_path / "three", [block(id="3a", turns=[ON_END])]),
    ]
    export(Selection(sets), format, tmp_path / "out", cutter=as_hulls)
    names = {path.stem for path in (tmp_path / "out").glob("*a.[xu]*")}
    assert names == {"object_3_mm_bolt_0a", "Tr_ger_1a", "object_2a", "object_3a", "object_2_3a"}
    assert all(map(Sdf.Path.IsValidIdentifier, names))


def parsed(path):
    """Return a valid stage, and what OpenUSD's physics parser finds in it, by kind and name."""
    stage = Usd.Stage.Open(str(path))
    validators = UsdValidation.ValidationRegistry().GetOrLoadAllValidators()
    errors = UsdValidation.ValidationContext(validators).Validate(stage)
    assert [error.GetMessage() for error in errors] == []
    found = UsdPhysics.UsdPhysicsLoadStageFromPrimRange(stage, ["/"])
    return stage, {kind.name: dict(zip(*pair, strict=True)) for kind, pair in found.items()}


def test_an_object_in_usd_has_its_mass_inertia_and_pieces(exported):
    o = block(inertia=INERTIA, friction=0.25)
    out, (name,) = exported("usd", [o])
    stage, found = parsed(out / f"{name}.usd")
    assert (UsdGeom.GetStageMetersPerUnit(stage), UsdGeom.GetStageUpAxis(stage)) == (1, "Z")
    mass = UsdPhysics.MassAPI(stage.GetDefaultPrim())
    turn = mass.GetPrincipalAxesAttr().Get()
    axes = Rotation.from_quat([*turn.imaginary, turn.real]).as_matrix()
    inertia = axes @ np.diag(mass.GetDiagonalInertiaAttr().Get()) @ axes.T
    np.testing.assert_allclose(inertia, INERTIA, atol=1e-10)
    assert mass.GetMassAttr().Get() == pytest.approx(o.mass)
    ((path, piece),) = found["MeshShape"].items()
    assert (piece.rigidBody, piece.approximation) == (f"/{name}", "convexHull")
    assert found["RigidBodyMaterial"][piece.materials[0]].dynamicFriction == 0.25
    mesh = UsdGeom.Mesh.Get(stage, path)
    faces = np.reshape(mesh.GetFaceVertexIndicesAttr().Get(), (-1, 3))
    volume = trimesh.Trimesh(mesh.GetPointsAttr().Get(), faces).volume
    assert volume == pytest.approx(o.volume, rel=1e-4)


def test_the_gripper_in_usd_stands_open_at_the_ends_of_its_slides(exported, tmp_path):
    out, _ = exported("usd", [block()])
    _, found = parsed(out / "gripper.usd")
    bodies = found["RigidBody"]
    boxes = [
        [*bodies[cube.rigidBody].position + cube.localPos, *cube.halfExtents]
        for cube in found["CubeShape"].values()
    ]
    expected = open_boxes(Selection(tmp_path / "set").gripper).tolist()
    np.testing.assert_allclose(sorted(boxes), sorted(expected), atol=1e-7)
    (articulation,) = found["Articulation"].values()
    assert len(articulation.articulatedJoints) == 2
    for joint in found["PrismaticJoint"].values():
        opened = joint.localPose0Orientation.Transform((joint.limit.upper, 0, 0))
        np.testing.assert_allclose(bodies[joint.body1].position, opened, atol=1e-7)
    assert found["PrismaticJoint"][Sdf.Path("/gripper/right_finger_joint")].drive.forceLimit == 40


def test_what_an_export_lacks_is_named_and_nothing_is_written(tmp_path, monkeypatch):
    objects = Selection(stored(tmp_path / "objects", [block()]))
    scenes = Selection(stored(tmp_path / "scenes", [row_of([block()])]))
    with pytest.raises(DataError, match="no scenes"):
        export(scenes, "mjcf", tmp_path / "out", cutter=as_hulls)
    with pytest.raises(DataError, match="run `hardgrasp export`"):
        export(objects, "mjcf", tmp_path / "out")
    monkeypatch.setitem(sys.modules, "pxr", None)
    monkeypatch.delitem(sys.modules, "grasp_data.exports.usd", raising=False)
    monkeypatch.delattr(exports, "usd", raising=False)
    with pytest.raises(DataError, match=r"pip install '\.\[usd\]'"):
        export(objects, "usd", tmp_path / "out", cutter=as_hulls)
    assert not (tmp_path / "out").exists()
