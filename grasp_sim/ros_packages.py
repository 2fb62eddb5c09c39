"""Finds the ROS packages that a robot's description names, with no ROS installed."""

import os
import xml.etree.ElementTree as ET
from collections.abc import Iterator
from pathlib import Path

PACKAGE_MANIFEST = "package.xml"
"""The file that makes a folder a ROS package, and gives its name."""


def package_folders(name: str, start: Path) -> Iterator[Path]:
    """Yields the folders of the package `name`, the nearest to the folder `start` first.

    It looks in and beside `start` and each folder above it, then where a sourced ROS looks.
    """
    ros_1, ros_2 = (
        [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
        for variable in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
    )
    for folder in (start, *start.parents, *ros_1, *(prefix / "share" for prefix in ros_2)):
        candidates = [folder / name, folder]
        if folder.name == "src":  # A workspace holds repositories, which may hold many packages.
            for pattern in (f"*/{PACKAGE_MANIFEST}", f"*/*/{PACKAGE_MANIFEST}"):
                candidates += sorted(manifest.parent for manifest in folder.glob(pattern))
        yield from (found for found in candidates if found.is_dir() and _name_of(found) == name)


def is_in_package(folder: Path) -> bool:
    """Says whether the folder, or one above it, declares itself a package."""
    return any((above / PACKAGE_MANIFEST).is_file() for above in (folder, *folder.parents))


def _name_of(folder: Path) -> str:
    """Returns the name that a package declares, or else that of its folder."""
    manifest = folder / PACKAGE_MANIFEST
    declared = ET.parse(manifest).findtext("name") if manifest.is_file() else None
    return (declared or folder.name).strip()
