import mujoco
import numpy as np
import pybullet as pb
import pytest
import trimesh

from grasp_data import open_generation
from hardgrasp.pipeline.runtime.object_files import mesh_texts, remove_meshes
from tests.grasp_data.sets import block


@pytest.fixture
def client():
    yield (client := pb.connect(pb.DIRECT))
    pb.disconnect(client)


def test_a_urdf_has_its_objects_mass_inertia_and_friction(built, client):
    o = open_generation(built)[0]
    urdf, moments = str(built / f"meshes/{o.id}.urdf"), np.linalg.eigvalsh(o.inertia)
    body = pb.loadURDF(urdf, flags=pb.URDF_USE_INERTIA_FROM_FILE, physicsClientId=client)
    mass, _, inertia, *_ = pb.getDynamicsInfo(body, -1, client)
    np.testing.assert_allclose([mass, *sorted(inertia)], [o.mass, *moments], rtol=1e-4)
    model = mujoco.MjModel.from_xml_path(urdf)
    ours = [model.body_mass[1], *sorted(model.body_inertia[1])]
    np.testing.assert_allclose(ours, [o.mass, *moments], rtol=1e-4)
    assert '<lateral_friction value="0.5"/>' in (built / f"meshes/{o.id}.urdf").read_text()


def test_a_urdf_collides_as_its_concave_shape_to_within_the_stated_error(built):
    for o in open_generation(built):
        mesh = trimesh.load(built / f"meshes/{o.id}.obj")
        np.testing.assert_allclose(mesh.volume, o.mesh().volume, rtol=1e-5)
        spec = mujoco.MjSpec.from_file(str(built / f"meshes/{o.id}.urdf"))
        spec.worldbody.add_body(mocap=True).add_geom(size=[1e-5, 0, 0])
        model = spec.compile()
        data, probe, distances = mujoco.MjData(model), model.ngeom - 1, []
        for point in trimesh.sample.sample_surface(mesh, 100, seed=0)[0]:
            data.mocap_pos[0] = point
            mujoco.mj_kinematics(model, data)
            gaps = (mujoco.mj_geomDistance(model, data, probe, g, 1, None) for g in range(probe))
            distances.append(min(gaps))
        assert np.abs(distances).max() < o.piece_error + 5e-4 < 0.005


def test_removing_an_objects_files_takes_its_pieces_and_nothing_else(tmp_path):
    names = ["meshes/a.obj", "meshes/a/piece_0.obj", "meshes/a/piece_1.obj", "meshes/../notes.txt"]
    for name in (*names, "meshes/b/piece_0.obj"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    remove_meshes(tmp_path, names)
    left = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*")}
    assert left == {"meshes", "meshes/b", "meshes/b/piece_0.obj", "notes.txt"}


def test_a_block_comes_to_rest_in_the_hollow_of_another_part(tmp_path, client):
    outer, slot = trimesh.creation.box((0.1, 0.1, 0.04)), trimesh.creation.box((0.06, 0.2, 0.04))
    channel = outer.difference(slot.apply_translation((0, 0, 0.01)))
    lower = block(id="lower", vertices=channel.vertices, faces=channel.faces, friction=0.3)
    for o in (lower, upper := block((3, 3, 3))):
        for name, text in mesh_texts(o).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
    pb.setGravity(0, 0, -9.81, client)
    fixed = pb.loadURDF(str(tmp_path / "lower.urdf"), useFixedBase=True, physicsClientId=client)
    falling = pb.loadURDF(str(tmp_path / f"{upper.id}.urdf"), (0, 0, 0.04), physicsClientId=client)
    for _ in range(240):
        pb.stepSimulation(client)
    assert pb.getDynamicsInfo(fixed, -1, client)[1] == pytest.approx(0.3)
    assert pb.getBasePositionAndOrientation(falling, client)[0][2] == pytest.approx(
        0.005, abs=0.003
    )
