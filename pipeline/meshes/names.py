"""Chooses the names under which mesh files are stored.

Sets are handed on, and their names travel into exports and reports. So no name is an absolute path.
"""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path


def stored_names(files: Sequence[Path], given: Sequence[str | Path]) -> list[str]:
    """Names each of the `files`, which were found in the files and folders that were `given`.

    A file in the working folder is named from there. Any other is named from the given folder that
    holds it, or else by its last name. Files that would share a name get as many of their parent
    folders as it takes to tell them apart.
    """
    folders = [Path(name).expanduser() for name in given]
    folders = [folder for folder in (Path.cwd(), *folders) if _is_below_the_root(folder)]
    names = {file: _relative(file, folders) for file in files}
    while clashing := _clashing(names):
        for file in clashing:
            names[file] = Path(*file.parts[-len(names[file].parts) - 1 :])
    # A name on disk may be in any encoding, and a stored one must be UTF-8.
    return [os.fsencode(names[file]).decode(errors="backslashreplace") for file in files]


def _is_below_the_root(folder: Path) -> bool:
    return folder != folder.parent


def _relative(file: Path, folders: Sequence[Path]) -> Path:
    """Returns a file's path from the first of the folders that holds it, or else its last name.

    A path that is relative already stays as it is.
    """
    if not file.is_absolute():
        return file
    holder = next((folder for folder in folders if folder in file.parents), file.parent)
    return file.relative_to(holder)


def _clashing(names: dict[Path, Path]) -> list[Path]:
    """Finds the files that share their name, and that have a parent folder left to add to it."""
    uses = Counter(names.values())
    return [
        file
        for file, name in names.items()
        if uses[name] > 1 and len(name.parts) < len(file.parts) - 1
    ]
