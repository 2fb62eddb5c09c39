"""Small sets of blocks, whose right grasps are plain to see. Nothing here is simulated."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from trimesh.transformations import rotation_matrix, translation_matrix

from grasp_data import GraspObject, LabelledScene
from grasp_data.manifest import Manifest
from grasp_data.records import object_id
from grasp_data.writer import write_shard
from hardgrasp.pipeline.config.physics import PhysicsSettings
from hardgrasp.pipeline.evaluate.records import header_of
from hardgrasp.pipeline.evaluate.simulation import setup_of

FORMAT_1, FORMAT_2, FORMAT_3 = (Path(__file__).parents[1] / f"format_{n}" for n in (1, 2, 3))
OLD_SETS = [
    *(FORMAT_1 / name for name in ("build", "labelled")),
    *(FORMAT_2 / name for name in ("build", "labelled", "against", "large")),
    *(FORMAT_3 / name for name in ("build", "labelled")),
]
TIP, CELL = 0.1122, 0.01
LYING, ON_END = np.eye(4), rotation_matrix(np.pi / 2, (1, 0, 0))


def from_above(x=0.0, y=0.0, tips=0.01, yaw=0.0):
    """In the table frame, with the fingertips at this height."""
    down = rotation_matrix(yaw, (0, 0, 1)) @ np.diag([1.0, -1, -1, 1])
    return translation_matrix((x, y, tips + TIP)) @ down


def block(cells=(3, 9, 4), split="train", turns=(LYING,), **fields):
    """In each resting pose it has a grasp across x, which holds, and one along y, which may not."""
    size, voxels = CELL * np.array(cells), np.ones(cells, bool)
    mesh = trimesh.creation.box(size)
    heights = [(abs(turn[:3, :3]) @ size)[2] for turn in turns]
    rests = np.array(
        [translation_matrix((0, 0, h / 2)) @ t for h, t in zip(heights, turns, strict=True)]
    )
    pose = np.array(
        [
            np.linalg.inv(rest) @ from_above(tips=height - 0.025, yaw=yaw)
            for rest, height in zip(rests, heights, strict=True)
            for yaw in (0, np.pi / 2)
        ]
    )
    width = abs(pose[:, :3, 0]) @ size
    holds, m = width < 0.08, len(pose)
    id_ = object_id(voxels, CELL, 1000 * mesh.volume)
    normals = np.stack([-pose[:, :3, 0], pose[:, :3, 0]], 1)
    made = GraspObject(
        **{"id": id_, "family": id_, "split": split, "volume": mesh.volume, "fitness": 0.5},
        **{"vertices": np.array(mesh.vertices), "faces": np.array(mesh.faces)},
        **{"mass": 1000 * mesh.volume, "inertia": 1000 * mesh.moment_inertia},
        **{"voxels": voxels, "voxel_size": CELL, "origin": -size / 2},
        **{"placement": rests[0], "resting_poses": rests},
        **{"resting_probability": np.full(len(rests), 1 / len(rests))},
        **{"pose": pose, "width": width, "resting": np.arange(m, dtype=np.int8) // 2},
        **dict.fromkeys(("stable", "kept", "steady", "confident"), holds),
        **{"outcome": np.where(holds, 0, 7).astype(np.uint8), "chance": np.where(holds, 1, 0.25)},
        **{"margin": 2.0 * holds, "shift": np.zeros(m), "turn": np.zeros(m)},
        **{"motion": np.zeros((m, 2, 2)), "normals": normals},
        contacts=normals * width[:, None, None] / 2,
    )
    return replace(made, **fields)


def row_of(objects, id="row", **fields):
    """A scene with 11 cm between its bodies. Each has a good grasp, and a predicted bad one."""
    xs = 0.11 * (np.arange(len(objects)) - (len(objects) - 1) / 2)
    return LabelledScene(
        id=id,
        kind="packed",
        objects=tuple(objects),
        placements=np.array(
            [translation_matrix((x, 0, 0)) @ o.placement for x, o in zip(xs, objects, strict=True)]
        ),
        pose=np.array([from_above(x, yaw=yaw) for x in xs for yaw in (0, np.pi / 2)]),
        width=np.full(2 * len(xs), 0.03),
        chance=np.tile([1.0, 0.2], len(xs)),
        simulated=np.tile([True, False], len(xs)),
        target=np.arange(2 * len(xs)) // 2,
        **fields,
    )


def stored(folder, *shards, **physics):
    """Each shard is a list of objects, or of scenes."""
    settings = {"method": "merge", "sources": ["blocks"]}
    header = header_of(setup_of(PhysicsSettings(**{"protocol": "table"} | physics)), settings)
    manifest = Manifest(settings, {})
    for shard in shards:
        kind = "scenes" if isinstance(shard[0], LabelledScene) else "objects"
        write_shard(Path(folder), manifest, header, **{kind: shard})
    manifest.write(Path(folder))
    return Path(folder)


def flip_a_bit(path, place=None, bit=0):
    content = bytearray(Path(path).read_bytes())
    content[len(content) // 2 if place is None else place] ^= 1 << bit
    Path(path).write_bytes(content)
