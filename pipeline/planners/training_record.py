"""Keeps, beside a file of weights, the signatures of the objects that they were trained on.

The scorer's weights hold that themselves. VGN's and a user's have formats that are not ours.
"""

from pathlib import Path

from grasp_data.files import sha256
from grasp_data.mesh import Floats

from ..runtime.arrays import load_arrays, save_arrays


def write_record(weights: Path, signatures: Floats) -> None:
    save_arrays(_path(weights), {"weights_hash": sha256(weights), "signatures": signatures})


def read_record(weights: Path | None) -> Floats | None:
    """Returns the signatures, or None if there is no record or it is of other weights."""
    if not (weights and _path(weights).is_file()):
        return None
    record = load_arrays(_path(weights))
    return record["signatures"] if record["weights_hash"] == sha256(weights) else None


def copy_record(weights: Path | None, copy: Path) -> None:
    """Gives a copy or a conversion of some weights their record, if they have one."""
    signatures = read_record(weights)
    if signatures is not None:
        write_record(copy, signatures)


def _path(weights: Path) -> Path:
    return weights.with_name(f"{weights.name}.trained-on.npz")
