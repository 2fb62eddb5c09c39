"""The settings of a build. Files, flags, flows and docs all come from these."""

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

MOST_CELLS = 4_200_000  # The policy learns from a whole generation at once, in a few gigabytes.
MOST_GENERATIONS = 9999
PATHS = "start_from", "policy", "parts_table", "planner"


class EvolutionSettings(Composite):
    """All that decides how objects evolve, with the checks that span its groups."""

    run: BuildRunSettings
    shapes: ShapeSettings
    physics: PhysicsSettings
    search: SearchSettings
    planning: PlannerSettings

    @classmethod
    def of(cls, **values: Any) -> Self:
        return super().of(**(AGAINST_A_PLANNER if values.get("planner") else {}) | values)

    def _problems(self) -> dict[str, object]:
        search, physics = self.search, self.physics
        load = self.shapes.masses[0] * physics.acceleration
        antipodal = physics.antipodal_grasps
        cells = search.population * self.shapes.grid**3
        return {
            f"min_stable is {search.min_stable}, but no object has over {antipodal} grasps "
            "to try": search.objective == "reachable" and search.min_stable > antipodal,
            f"friction bears 2 x {physics.friction} x {physics.grip} N, less than mass x "
            "acceleration, so no grasp can hold: raise force or friction, or lower the load": (
                2 * physics.friction * physics.grip < load
            ),
            f"population x grid³ is {cells:,}, over {MOST_CELLS:,}": cells > MOST_CELLS,
            LIFTED: self.planning.planner and physics.acceleration < 9.81,
        }


class Settings(EvolutionSettings):
    islands: IslandSettings

    @classmethod
    def of(cls, **values: Any) -> Self:
        endless = {"generations": MOST_GENERATIONS} if values.get("cpu_minutes") else {}
        return super().of(**endless | values)

    def recorded(self) -> dict[str, Any]:
        """A manifest is handed on, and so names no absolute path and no password."""
        unused = [] if self.planning.planner else [*PlannerSettings.model_fields]
        unused += [] if self.islands.objects else IslandSettings.model_fields
        used = {key: value for key, value in super().recorded().items() if key not in unused}
        used |= {key: without_passwords(_last_name(used[key])) for key in PATHS if used.get(key)}
        used["meshes"] = list(map(_last_name, self.shapes.meshes))
        return used | ({"generations": self.run.generations} if self.islands.objects else {})

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            "islands start from random shapes: give objects, or meshes or start_from, not both": (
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
    return Path(path).name if Path(path).is_absolute() else path
