"""Checks what a benchmark is asked to do, before any work."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import fspath
from pathlib import Path
from typing import Any

from grasp_data.builtin import levels_of
from grasp_data.errors import without_passwords

from ..config.bench import FAILURES, OUT, BenchSettings
from ..config.effect import in_effect
from ..config.scenes import AS_VGN, with_protocol
from ..config.sources import given, validated
from ..errors import BuildError
from ..planners.calling import Planner, named
from ..planners.registry import BUILT_IN, Plan
from .figures import matched
from .objects import PHYSICS, Found, Name, find_sets, has_mesh_files, listed, stored_physics
from .result import RECORD, Bench

COMPARABLE = (
    *(*PHYSICS, "mass", "density", "physics", "views", "noise", "choice"),
    *("scene", "per_scene", "workspace", "bin_size", "failures"),
)
"""The settings that a result must share with its baseline."""


@dataclass(frozen=True)
class Request:
    """The sets, planners and settings of a benchmark, once they have been checked."""

    found: Found
    planners: dict[str, Planner]
    settings: BenchSettings
    baseline: Bench | None
    folder: Path | None
    """None if the user named no folder. One is then chosen once the objects are known."""


def request(
    sets: Name | Sequence[Name],
    planner: str | Plan | Sequence[str | Plan],
    planner_weights: Name | Sequence[Name] | None = None,
    against: Name | None = None,
    **values: Any,
) -> Request:
    """Opens the sets and the baseline, and checks the planners and the settings in `values`.

    Files of weights go to built-in planners first, and then to functions.
    """
    asked = given(values)
    values = with_protocol(asked, AS_VGN | {"failures": FAILURES})
    found = find_sets([level for name in listed(sets) for level in levels_of(name)])
    defaults: dict[str, Any] = {"out": OUT} | stored_physics(found, values)
    defaults |= AS_VGN if values.get("physics") == "vgn" else {"choice": "best"}
    settings = validated(BenchSettings, defaults | values)
    defaults["protocol"] = "table"
    settings = in_effect("bench", settings, asked, defaults, reads_meshes=has_mesh_files(found))
    weights = [fspath(name) for name in listed(planner_weights or [])]
    planners = _planners(listed(planner), weights, settings.picks.planner_timeout)
    baseline = _baseline(Path(against).expanduser(), settings, list(planners)) if against else None
    folder = settings.run.folder if "out" in values else None
    if folder:
        RECORD.find(folder)  # It refuses a folder with other files in it.
        if baseline and baseline.folder.resolve() == folder.resolve():
            raise BuildError(f"--against and --out are both {against}: choose another --out")
    return Request(found, planners, settings, baseline, folder)


def _planners(asked: list[str | Plan], weights: list[str], timeout: float) -> dict[str, Planner]:
    """Returns the planners by names that tell them apart, each with its own weights."""
    names = [str(named(one)[0]) for one in asked]
    takers = sorted(range(len(names)), key=lambda i: _claim_to_weights(names[i]))
    if not names or len(weights) > len(names):
        raise BuildError("give at least one planner, and no more files of weights than planners")
    files = dict(zip(takers, weights, strict=False))
    planners = {}
    for i, (name, one) in enumerate(zip(names, asked, strict=True)):
        label = f"{name} ({files.get(i) or i + 1})" if names.count(name) > 1 else name
        planners[without_passwords(label)] = Planner(
            name, files.get(i), timeout, one if callable(one) else None
        ).check()
    return planners


def _claim_to_weights(name: str) -> int:
    """Returns a planner's place in the queue for files of weights.

    First come built-in planners that need weights, then those that can be trained, and then users'
    functions. Remote planners and the other built-in ones come last.
    """
    if built_in := BUILT_IN.get(name):
        return 0 if built_in.needs_weights else 1 if built_in.trainer else 3
    return 3 if Planner(name).remote else 2


def _baseline(path: Path, settings: BenchSettings, planners: list[str]) -> Bench:
    """Loads an earlier result from its folder or a file in it, if it can be compared."""
    baseline = Bench.load(path.parent if path.is_file() else path)
    before = baseline.options.flat()
    now = settings.flat()
    changed = [
        f"{key} ({before[key]!r}, and now {now[key]!r})"
        for key in COMPARABLE
        if before[key] != now[key]
    ]
    if changed:
        raise BuildError(f"{path} cannot be compared: it has another {' and '.join(changed)}")
    if not matched(planners, list(baseline.picks)):
        raise BuildError(f"{path} has none of these planners, but {', '.join(baseline.picks)}")
    return baseline
