"""Finds the benchmark sets that ship in this package, by names such as `builtin:hard-v1`.

Each is an ordinary sharded set, with a shard for each level of difficulty. A name such as
`builtin:hard-v1/level-2` stands for one level.
"""

import os
from pathlib import Path

from grasp_data.errors import DataError
from grasp_data.manifest import MANIFEST, Manifest, shard_file

PREFIX = "builtin:"
"""The start of every such name."""
FOLDER = Path(__file__).with_name("sets")
"""The folder that holds a folder for each set."""


def is_builtin(place: str | os.PathLike[str]) -> bool:
    """Says whether the place is meant as the name of a shipped set, or of one of its levels."""
    return os.fspath(place).startswith(PREFIX)


def resolved(place: str | os.PathLike[str]) -> str | os.PathLike[str]:
    """Returns the folder or file that a `builtin:` name stands for. Other places stay the same."""
    if not is_builtin(place):
        return place
    known: dict[str, Path] = {}
    for manifest in sorted(FOLDER.glob(f"*/{MANIFEST}")):
        name = PREFIX + manifest.parent.name
        known |= {name: manifest.parent} | _level_files(name, manifest.parent)
    if os.fspath(place) not in known:
        raise DataError(f"there is no set {os.fspath(place)}: choose from {', '.join(known)}")
    return known[os.fspath(place)]


def levels_of(place: str | os.PathLike[str]) -> list[str | os.PathLike[str]]:
    """Returns the names of a shipped set's levels, from the easiest. Any other place is its own."""
    if not is_builtin(place) or not (folder := Path(resolved(place))).is_dir():
        return [place]
    return list(_level_files(os.fspath(place), folder))


def _level_files(name: str, folder: Path) -> dict[str, Path]:
    """Returns the file of each level of one set, by the level's full name."""
    shards = range(len(Manifest.read(folder).parts))
    return {f"{name}/level-{i + 1}": folder / shard_file(i) for i in shards}
