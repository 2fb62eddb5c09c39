"""The settings of a build, from which its files, flags, flow and reference page all follow."""

from pathlib import Path
from typing import Any, Self

from grasp_data.errors import without_passwords

from .group import Composite
from .islands import IslandSettings
from .physics import LIFTED, PhysicsSettings
from .planner import AGAINST_A_PLANNER, PlannerSettings
from .run import BuildRunSettings
from .search import SearchSettings
from .shapes import ShapeSettings

MOST_POPULATION_VOXELS = 4_200_000
"""The most voxels in all of a population's grids together.

The policy learns from a whole generation at once, which takes a few gigabytes at this size.
"""
MOST_GENERATIONS = 9999
"""The greatest value of `generations`, which a build that is limited by CPU time is given."""
PATHS = "start_from", "policy", "parts_table", "planner"
"""The settings that may be paths, of which a manifest records no absolute one."""


class EvolutionSettings(Composite):
    """All that decides how objects evolve, with the checks that span several of its groups."""

    run: BuildRunSettings
    shapes: ShapeSettings
    physics: PhysicsSettings
    search: SearchSettings
    planning: PlannerSettings

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Makes the settings from flat names. Some defaults differ if there is a planner."""
        return super().of(**(AGAINST_A_PLANNER if values.get("planner") else {}) | values)

    def _problems(self) -> dict[str, object]:
        search = self.search
        physics = self.physics
        least_load = self.shapes.masses[0] * physics.acceleration
        antipodal = physics.antipodal_grasps
        cells = search.population * self.shapes.grid**3
        return {
            f"min_stable is {search.min_stable}, but no object has over {antipodal} grasps "
            "to try": search.objective == "reachable" and search.min_stable > antipodal,
            f"the grip bears 2 x {physics.friction} x {physics.grip} N, which is less than mass x "
            "acceleration, so no grasp can hold: raise force or friction, or lower the load": (
                2 * physics.friction * physics.grip < least_load
            ),
            f"population x grid³ is {cells:,}, over {MOST_POPULATION_VOXELS:,}: lower either": (
                cells > MOST_POPULATION_VOXELS
            ),
            LIFTED: self.planning.planner and physics.acceleration < 9.81,
        }


class Settings(EvolutionSettings):
    """All the settings of `build`: those of one search, and those of a large set's islands."""

    islands: IslandSettings

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Makes the settings from flat names. With `cpu_minutes`, generations are not limited."""
        endless = {"generations": MOST_GENERATIONS} if values.get("cpu_minutes") else {}
        return super().of(**endless | values)

    def recorded(self) -> dict[str, Any]:
        """Returns the settings for the manifest, without the groups that this build does not use.

        A manifest is handed on to others, so it names no absolute path and no password.
        """
        unused: list[str] = []
        if not self.planning.planner:
            unused += PlannerSettings.model_fields
        if not self.islands.objects:
            unused += IslandSettings.model_fields
        used = {key: value for key, value in super().recorded().items() if key not in unused}
        used |= {key: without_passwords(_last_name(used[key])) for key in PATHS if used.get(key)}
        used["meshes"] = list(map(_last_name, self.shapes.meshes))
        if self.islands.objects:  # Every island must run for the same number of generations.
            used["generations"] = self.run.generations
        return used

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            "a large set starts from random shapes: leave out objects, or meshes and start_from": (
                self.islands.objects and (self.shapes.meshes or self.shapes.start_from)
            ),
            "genome mixed is for the islands of a large set: give objects too": (
                self.shapes.genome == "mixed" and not self.islands.objects
            ),
            "give objects or cpu_minutes, not both: --estimate says what a large set costs": (
                self.islands.objects and self.search.cpu_minutes
            ),
        }


def _last_name(path: str) -> str:
    """Shortens an absolute path to its last name, and leaves any other text as it is."""
    return Path(path).name if Path(path).is_absolute() else path
