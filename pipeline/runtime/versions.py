"""Records which software made a folder's labels, so that a later run can tell what has changed."""

from collections.abc import Mapping
from importlib.metadata import version

RECORDED_PACKAGES = ("hardgrasp", "pybullet", "numba", "numpy", "torch", "deap", "h5py")
"""The packages whose versions are stored with a run."""
SIMULATOR_PACKAGES = ("hardgrasp", "pybullet")
"""The packages whose versions decide what a label means."""
AFFECTS_LABELS = (*SIMULATOR_PACKAGES, "numba", "numpy", "processor")
"""All that can change a label. The last three only round differently, which flips close calls."""


def current_versions() -> dict[str, str]:
    """Returns the version of each recorded package, and the name of this machine's processor."""
    from llvmlite.binding import get_host_cpu_name  # The one that Numba compiles for.

    return {name: version(name) for name in RECORDED_PACKAGES} | {"processor": get_host_cpu_name()}


def changed_versions(before: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Describes each change that can affect labels. What `before` lacks counts as unchanged."""
    unlike = [name for name in AFFECTS_LABELS if before.get(name, now[name]) != now[name]]
    return [f"{name} {before[name]} (now {now[name]})" for name in unlike]


def other_simulator(before: Mapping[str, str]) -> list[str]:
    """Describes each package of the simulator whose installed version differs from `before`."""
    unlike = [name for name in SIMULATOR_PACKAGES if before.get(name) not in (None, version(name))]
    return [f"{name} {before[name]} (now {version(name)})" for name in unlike]
