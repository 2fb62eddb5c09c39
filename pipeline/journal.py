"""Keeps each sweep as it ends, so that a crash costs only those in flight."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grasp_data.files import write_whole
from grasp_sim import Labels
from pipeline.errors import BuildError
from pipeline.jobs import Evaluation


def save_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    content = io.BytesIO()
    np.savez_compressed(content, allow_pickle=False, **arrays)
    write_whole(path, content.getvalue())


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    except (OSError, ValueError, zipfile.BadZipFile) as error:
        raise BuildError(f"cannot read {path} as NumPy arrays (.npz): {error}") from None


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, id_: str) -> Evaluation | None:
        if not (path := self.folder / f"{id_}.npz").exists():
            return None
        arrays: dict[str, Any] = {
            key: value if value.ndim else value.item() for key, value in load_arrays(path).items()
        }
        labels = Labels(*(arrays[f.name] for f in fields(Labels))) if "pose" in arrays else None
        return Evaluation(labels, arrays["trials"], arrays["seconds"], arrays["failure"])

    def put(self, id_: str, evaluation: Evaluation) -> None:
        arrays = dict(vars(evaluation))
        labels = arrays.pop("labels")
        save_arrays(self.folder / f"{id_}.npz", arrays | (vars(labels) if labels else {}))
