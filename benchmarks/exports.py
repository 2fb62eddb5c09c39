"""Replays in MuJoCo what the VGN and the GraspNet exports say of a set of scenes.

The GraspNet export is read by graspnetAPI, which must be installed.

python -m benchmarks.exports SCENES --rows 60
"""

import argparse
import csv
import json
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation
from trimesh.transformations import rotation_matrix

from grasp_data import Selection, export
from grasp_data.exports.vgn import FINGER_DEPTH, ORIGIN, YAWS
from grasp_data.gripper import front_of
from grasp_sim.clearance import collides
from grasp_sim.replay import replay_pick
from hardgrasp.pipeline.evaluate.rejudging import StoredJudge
from hardgrasp.pipeline.evaluate.replays import stored_scene, stored_setup
from hardgrasp.pipeline.runtime.workers import in_this_process


class Replays:
    """Exports a set of scenes, and replays a random sample of the exported grasps in MuJoCo."""

    def __init__(self, folder, sample_size):
        self.selection = Selection(folder)
        self.sample_size = sample_size
        self.setup = stored_setup(self.selection.files[0])
        self.rng = np.random.default_rng(0)
        self.scenes = list(
            map(self.selection.stored_scene, range(len(self.selection.scene_places)))
        )

    def exported(self, format, out):
        """Exports the set in this format, prints the time that it took, and returns the folder."""
        started = time.process_time()
        judge = StoredJudge(self.setup, in_this_process, int)
        export(self.selection, format, out / format, judge=judge)
        print(f"{format}: {(time.process_time() - started) / len(self.scenes):.1f} CPU s a scene")
        return out / format

    def hand_at(self, tips, closing, approach):
        """Returns the hand's pose from its fingertips' midpoint, closing axis and approach axis."""
        base = tips - front_of(self.selection.gripper["finger_boxes"]) * approach
        return np.vstack(
            [np.c_[closing, np.cross(approach, closing), approach, base], np.eye(4)[3]]
        )

    def report(self, title, rows, yaws=(0,)):
        """Replays a sample of the rows, and prints how many lift.

        Each row is a scene's number and a pose. It counts as lifting if the pose does so at any of
        the `yaws` about its approach at which it is free of collision.
        """
        gripper = self.setup.gripper
        physics = self.setup.physics
        lifted = []
        worlds = list(map(stored_scene, self.scenes))
        # They are taken in order, so that MuJoCo compiles each scene only once.
        for i in sorted(self.rng.permutation(len(rows))[: self.sample_size]):
            scene = worlds[rows[i][0]]
            poses = np.array([rows[i][1] @ rotation_matrix(yaw, (0, 0, 1)) for yaw in yaws])
            free = poses[~collides(scene, gripper, poses)]
            lifted.append(any(replay_pick(scene, pose, gripper, physics) for pose in free))
        print(f"  {len(rows)} {title}: MuJoCo lifts {sum(lifted)} of {len(lifted)}")


def vgn(replays, out):
    """Reads the VGN export's `grasps.csv`, and replays its successes and its failures."""
    rows = {"0": [], "1": []}
    for table in replays.exported("vgn", out).glob("*/grasps.csv"):
        for name, *numbers, _, label in list(csv.reader(table.read_text().splitlines()))[1:]:
            quaternion, place = np.split(np.array(numbers, float), [4])
            _, closing, approach = Rotation.from_quat(quaternion).as_matrix().T
            pose = replays.hand_at(place - ORIGIN + FINGER_DEPTH * approach, closing, approach)
            rows[label].append((int(name.rpartition("_")[2]), pose))
    replays.report("rows of label 1", rows["1"])
    replays.report("rows of label 0, at any of six yaws", rows["0"], YAWS)


def graspnet(replays, out):
    """Reads the GraspNet export with graspnetAPI, checks its geometry, and replays its grasps."""
    from graspnetAPI import GraspNet

    root = replays.exported("graspnet", out)
    rows = []
    gaps = []
    ids = sorted(
        i for ids in json.loads((root / "scene_splits.json").read_text()).values() for i in ids
    )
    api = GraspNet(str(root), "kinect", "custom", ids)
    for i in ids:
        points, _ = api.loadScenePointCloud(i, "kinect", 1, True, "numpy", use_inpainting=False)
        models = [np.array(m.points) for m in api.loadSceneModel(i, "kinect", 1, align=True)]
        corners = np.vstack(replays.scenes[i].triangles()).reshape(-1, 3)
        model_gap = KDTree(corners).query(np.vstack(models))[0].max()
        table_height = np.median(points[:, 2])
        gaps.append([model_gap, table_height])

        folder = root / f"scenes/scene_{i:04d}/kinect"
        to_table = np.load(folder / "cam0_wrt_table.npy") @ np.load(folder / "camera_poses.npy")[1]
        for grasp in api.loadGrasp(i, 1, fric_coef_thresh=0.41).transform(to_table):
            approach, closing, _ = grasp.rotation_matrix.T
            tips = grasp.translation + grasp.depth * approach
            rows.append((i, replays.hand_at(tips, closing, approach)))
    print(
        "  its models, and its cloud's table, are off by {:.4f} and {:.4f} m".format(
            *np.abs(gaps).max(0)
        )
    )
    replays.report("grasps from loadGrasp, for a friction of 0.4", rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes")
    parser.add_argument(
        "--rows", type=int, default=60, help="how many grasps of each kind to replay"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for check in (graspnet, vgn):
            check(Replays(args.scenes, args.rows), Path(scratch))


if __name__ == "__main__":
    main()
