"""Renders the simulated depth image in data/camera, with its intrinsics and a mask of the cup."""

from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from trimesh.transformations import rotation_matrix

from grasp_data.views import Camera, Renderer, look_at

FOLDER = Path("data/camera")
CAMERA = Camera(width=640, height=480, focal=600.0, noise=0.0006, dropout=0.002)
EYE = np.array([0.0, -0.33, 0.45])
CUP_PROFILE = [(0, 0), (0.032, 0), (0.042, 0.085), (0.038, 0.085), (0.029, 0.005), (0, 0.005)]
"""The radius and the height of each corner of the cup's section, in metres."""


def standing(mesh: trimesh.Trimesh, x: float, y: float, yaw: float = 0.0) -> trimesh.Trimesh:
    mesh.apply_transform(rotation_matrix(yaw, (0, 0, 1)))
    return mesh.apply_translation((x, y, -mesh.bounds[0, 2]))


def main() -> None:
    lying = rotation_matrix(np.pi / 2, (1, 0, 0))
    meshes = [
        standing(trimesh.creation.revolve(np.array(CUP_PROFILE), sections=48), 0.06, 0.05),
        standing(trimesh.creation.box((0.04, 0.09, 0.06)), -0.07, 0.05, yaw=0.4),
        standing(trimesh.creation.cylinder(0.016, 0.12, transform=lying), -0.05, -0.08, yaw=1.1),
        standing(trimesh.creation.icosphere(3, radius=0.027), 0.11, -0.06),
    ]
    extrinsic = look_at(EYE, np.zeros(3), np.eye(3)[2])
    view = Renderer([m.triangles for m in meshes]).view(CAMERA, extrinsic, np.random.default_rng(0))
    FOLDER.mkdir(exist_ok=True)
    Image.fromarray((1000 * view.depth).round().astype(np.uint16)).save(FOLDER / "depth.png")
    Image.fromarray(view.instances == 1).save(FOLDER / "cup.png")
    np.savetxt(FOLDER / "intrinsics.txt", CAMERA.intrinsic, "%g")


if __name__ == "__main__":
    main()
