"""VGN's network, its poses and its training."""

from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from torch.nn import functional
from trimesh.transformations import translation_matrix

from grasp_sim import PANDA, Body, Scene
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.planners.calling import Planner
from hardgrasp.pipeline.planners.geometry import random_turns
from hardgrasp.pipeline.planners.grasp_labels import GraspLabeller
from hardgrasp.pipeline.planners.sensor import Sensor
from hardgrasp.pipeline.planners.vgn import planner as vgn
from hardgrasp.pipeline.planners.vgn import training
from hardgrasp.pipeline.planners.vgn.network import Network, load_network, new_network, save_network
from hardgrasp.pipeline.planners.vgn.on_policy import OnPolicyScene
from tests.pipeline.planners.scenes import BRICK, SETUP, lifts, resting, scene_of, training_set


def test_the_network_is_vgn_as_its_paper_lays_it_out(tmp_path):
    torch.manual_seed(0)
    torch.save(state := Network().state_dict(), tmp_path / "w.pth")
    np.savez(tmp_path / "w.npz", **{name: value.numpy() for name, value in state.items()})

    def conv(x, name, stride=1):
        weight = state[f"{name}.weight"]
        return functional.conv3d(x, weight, state[f"{name}.bias"], stride, weight.shape[-1] // 2)

    x = grid = torch.rand(1, 1, 16, 16, 16)
    for i in "123":
        x = conv(x, f"encoder.conv{i}", 2).relu()
    for i in "123":
        x = functional.interpolate(conv(x, f"decoder.conv{i}").relu(), scale_factor=2)
    plain = conv(x, "conv_qual")[:, 0], conv(x, "conv_rot"), conv(x, "conv_width")[:, 0]
    for name in ("w.pth", "w.npz"):
        torch.testing.assert_close(load_network(tmp_path / name)(grid), plain)


def test_weights_that_would_run_code_are_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    torch.save({"weight": Trap()}, tmp_path / "w.pth")
    with pytest.raises(BuildError, match="does not hold the weights of VGN"):
        load_network(tmp_path / "w.pth")
    assert not (tmp_path / "sprung").exists()


def test_a_vgn_cell_becomes_a_pose_of_our_hand(tmp_path):
    torch.save(Network().state_dict(), tmp_path / "w.pth")
    planner, odds = vgn.Vgn(tmp_path / "w.pth"), torch.full((1, 40, 40, 40), -9.0)
    odds[0, 17:24, 17:24, 13:20] = 9
    down = torch.tensor([1.0, 0, 0, 0]).reshape(1, 4, 1, 1, 1).expand(1, 4, 40, 40, 40)
    planner.network = lambda _: (odds, down, torch.full_like(odds, 5))
    (pose,), (score,) = planner(scene_of())
    assert score > 0.99
    np.testing.assert_allclose(np.abs(pose[:3, 0]), (0, 1, 0), atol=1e-9)
    np.testing.assert_allclose(pose @ (0, 0, 0.0622, 1), (0, 0, 0.07, 1), atol=1e-9)


def test_a_mirrored_scene_has_the_grid_and_the_labels_of_the_mirrored_object():
    wedge = trimesh.convex.convex_hull(
        [*BRICK.vertices[BRICK.vertices[:, 2] < 0], (0.01, 0.02, 0.04), (0, 0.03, 0.04)]
    )
    body = Body.uniform(np.array(wedge.vertices), np.array(wedge.faces), 0.2)
    placement = translation_matrix(np.add(body.centre, (0.03, -0.01, 0.03)))
    plain = OnPolicyScene.of(training_set([Scene.of(body, placement)]), 0)
    rng = np.random.default_rng(0)

    def middle(scene):
        """Of the cells that lie inside the object, in the table frame."""
        cells = np.argwhere((scene.grid > 0) & (scene.grid < 0.5))
        return vgn.ORIGIN + (cells[cells[:, 2] > 7].mean(axis=0) + 0.5) * vgn.CELL

    for scene in (plain.varied(rng) for _ in range(8)):
        move = np.eye(4)
        move[:3, :3] = scene.mirror
        move[:3, 3] = vgn.ORIGIN + scene.offset * vgn.CELL - scene.mirror @ vgn.ORIGIN
        np.testing.assert_allclose(middle(scene), move[:3] @ [*middle(plain), 1], atol=1e-9)
        mesh = trimesh.Trimesh(body.vertices, body.faces).apply_transform(move @ placement)
        moved = Body.uniform(np.array(mesh.vertices), np.array(mesh.faces), 0.2)
        marker = GraspLabeller(Scene.of(moved, translation_matrix(moved.centre)), SETUP)
        cells = ((moved.centre - vgn.ORIGIN) / vgn.CELL + rng.normal(size=(200, 3))).astype(int)
        cells[:, 2] = rng.integers(15, 21, 200)
        turns = np.diag([1, -1, -1]) @ random_turns(200, 10, 90, rng)
        expected = marker(vgn.poses_at(cells, turns, PANDA))
        errors = abs(scene.marks(cells, turns)[1] - expected["width"])
        assert (expected["width"][~expected["collides"]] > 0).sum() > 20
        assert errors[~expected["collides"]].max() < 1e-4
        # A gripper that pushes its way in shoves the wedge about, where rounding can tell.
        assert np.mean(errors < 1e-4) > 0.9


def test_training_sees_what_the_planner_does():
    network, grid = new_network(0), torch.rand(2, 1, 40, 40, 40)
    cells = torch.cat([torch.randint(2, (50, 1)), torch.randint(40, (50, 3))], 1)
    with torch.inference_mode():
        odds, turns, widths = network(grid)
    with torch.no_grad():
        features = network.features(grid)
        ours = training.smoothed_batch(network.odds(features)), *network.at(features, cells)
    smooth = torch.from_numpy(vgn.smoothed(odds.numpy(), axes=(1, 2, 3)))
    theirs = smooth, turns.movedim(1, -1)[*cells.T], widths[*cells.T]
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_vgn_learns_a_brick_from_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "BATCH", 1)
    first, last, world = tmp_path / "first.npz", tmp_path / "last.npz", resting(BRICK)
    save_network(new_network(0), first)
    training.train(training_set([world], first, last, steps=80))
    before, after = (Planner("vgn", str(w))(Sensor(world, 0), PANDA)[0] for w in (first, last))
    assert not len(before)
    assert lifts(world, after[0])
