"""Settles a run's settings, and refuses a build that cannot start, before any slow import."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..config.fingerprint import Fingerprint
from ..config.planner import PlannerSettings
from ..config.settings import Settings
from ..config.sources import merged_values, validated
from ..errors import BuildError, warn
from ..runtime.folder import check_unlocked, check_whole, manifest_at
from .inheritance import defaults_from, policy_file, starting_objects

if TYPE_CHECKING:
    from ..planners.calling import Planner
    from ..planners.registry import Plan
    from ..runtime.workers import Workers


def load_settings(
    file: str | PathLike[str] | None = None, preset: str | None = None, **values: Any
) -> Settings:
    """Returns a build's checked settings. `values` override the file, which overrides the preset.

    A value of None counts as not given.
    """
    merged = merged_values(file, preset, values)
    if isinstance(start := merged.get("start_from"), str) and not merged.get("meshes"):
        merged = defaults_from(start) | merged
    settings = validated(Settings, merged)
    if missing := [name for name in settings.shapes.meshes if not Path(name).expanduser().exists()]:
        raise BuildError(f"meshes: {missing[0]} does not exist")
    return settings


def planner_of(s: PlannerSettings, plan: "Plan | None" = None) -> "Planner | None":
    """Returns the planner that the settings name, if any. `plan` is its function, if given."""
    if not s.planner:
        return None
    from ..planners.calling import Planner

    return Planner(s.planner, s.planner_weights, s.planner_timeout, plan).check()


def check_free(settings: Settings, plan: "Plan | None" = None) -> None:
    """Raises an error if a build cannot start or resume in its folder. It changes nothing."""
    check_unlocked(settings.run.folder)
    planner_of(settings.planning, plan)
    # The weights' hash is known only once a worker has the planner, and is compared then.
    manifest = manifest_at(settings.run.folder, Fingerprint.of(settings), unknown={"planner_hash"})
    if manifest.entries:
        check_whole(settings.run.folder, manifest)
    else:
        # Each of these refuses a file that is missing or does not fit.
        policy_file(settings.search)
        starting_objects(settings.shapes)


def checked_planner(settings: Settings, fitness: object, plan: "Plan | None") -> "Planner | None":
    """Makes the last checks before a build starts, and returns its planner, if it has one."""
    if fitness and settings.planning.planner:
        raise BuildError("give a fitness or a planner, not both")
    check_free(settings, plan)
    if settings.physics.caveat:
        warn(settings.physics.caveat)
    return planner_of(settings.planning, plan)


def with_planner_hash(
    settings: Settings, planner: "Planner | None", workers: "Workers"
) -> tuple[Settings, "Planner | None"]:
    """Has a worker load the planner, and returns both arguments with the hash of its weights."""
    if not planner:
        return settings, None
    planner = planner.identified(workers)
    if settings.planning.planner_hash not in (None, planner.hash):
        raise BuildError(
            f"the planner's weights do not have the hash {settings.planning.planner_hash}"
        )
    return settings.replace(planner_hash=planner.hash or None), planner
