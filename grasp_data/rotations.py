"""Augments a batch by rotating each sample, object and grasp together, about its origin."""

from functools import cache
from itertools import permutations, product

import torch
from torch import Tensor

_SIGNED_PERMUTATIONS = [
    torch.eye(3)[list(order)] * torch.tensor(signs)[:, None]
    for order in permutations(range(3))
    for signs in product((1, -1), repeat=3)
]
"""The cube's 48 symmetries, mirrored ones included."""
CUBE_ROTATIONS = torch.stack([matrix for matrix in _SIGNED_PERMUTATIONS if matrix.det() > 0])
"""(24, 3, 3) the rotations that take a grid onto itself."""


def rotated(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    """Returns the batch with each sample rotated at random.

    A grid takes one of the cube's rotations, which needs no resampling. A cloud or a camera takes
    any rotation. The draws are from torch's generator, which a `DataLoader` seeds for each worker.
    """
    batch = dict(batch)
    count = len(batch["pose"])
    grid_key = next((grid_key for grid_key in ("voxels", "tsdf") if grid_key in batch), None)
    if grid_key:
        grid = batch[grid_key]
        side = grid.shape[1]
        choice = torch.randint(len(CUBE_ROTATIONS), (count,))
        rotation = CUBE_ROTATIONS[choice]
        batch[grid_key] = grid.flatten(1).gather(1, _source_cells(side)[choice]).view_as(grid)
        half = batch["voxel_size"][:, None] * side / 2
        batch["origin"] = torch.einsum("bij,bj->bi", rotation, batch["origin"] + half) - half
    else:
        rotation = _uniform_rotations(count)

    transform = torch.eye(4).repeat(count, 1, 1)
    transform[:, :3, :3] = rotation
    for name in batch.keys() & {"pose", "placement"}:
        batch[name] = torch.einsum("bij,b...jk->b...ik", transform, batch[name])
    for name in batch.keys() & {"points", "normals", "contacts", "up"}:
        batch[name] = torch.einsum("bij,b...j->b...i", rotation, batch[name])
    if "extrinsic" in batch:
        batch["extrinsic"] = batch["extrinsic"] @ transform.mT
    return batch


def _uniform_rotations(count: int) -> Tensor:
    """Returns (count, 3, 3) uniformly random rotations, by QR decomposition of normal matrices."""
    q, r = torch.linalg.qr(torch.randn(count, 3, 3))
    orthogonal = q * r.diagonal(dim1=1, dim2=2).sign()[:, None]
    return orthogonal * orthogonal.det().sign()[:, None, None]


@cache
def _source_cells(side: int) -> Tensor:
    """Returns (24, side³) the flat index from which each cell of each rotated grid comes."""
    middle = (side - 1) / 2
    cells = torch.cartesian_prod(*[torch.arange(side) - middle] * 3)
    return (cells @ CUBE_ROTATIONS + middle).round().long() @ torch.tensor([side * side, side, 1])
