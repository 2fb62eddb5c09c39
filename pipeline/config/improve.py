"""The settings of `improve`: those of a build against a planner, and those of its training."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from grasp_data.builtin import is_builtin
from grasp_data.errors import without_passwords

from .group import Group
from .settings import PATHS, EvolutionSettings

FOR_TRAINING: dict[str, Any] = {
    "out": "data/improve/default",
    "cpu_minutes": 2.0,
    "placements": 4,
    "extent": 0.14,
    "min_fill": 0.01,
    "max_fill": 0.3,
}
"""Defaults that differ from a build's. Training needs objects of many sizes."""
UNUSED = frozenset({"planner_rounds", "planner_hash", "early_stop", "protocol", "generations"})
"""A build's settings that an improvement does not record."""

Kind = Literal["single", "packed", "pile", "bin"]


class TrainingSettings(Group):
    per_run = frozenset({"rounds", "add", "planner_train"})

    rounds: int = Field(3, ge=0, le=9999)
    """The last round. Round 0 only benchmarks the planner as it is."""
    add: bool = False
    """Count `rounds` from those that are finished, for a schedule."""
    from_scratch: bool = False
    """Start a built-in planner untrained, and not from the weights that ship with it."""
    train_on: Literal["evolved", "random", "given"] = "evolved"
    """`evolved` trains on objects from a search of `cpu_minutes` a round: 2, or 6 for `scorer`.
    The controls spend those minutes on more scenes, of `random` objects or the `given` meshes."""
    scenes: int = Field(400, ge=1, le=100_000)
    """How many labelled scenes each round adds. For `scorer` the default is 300."""
    scene_kinds: list[Kind] = Field(["single"], min_length=1)
    """The kinds of scene, which take turns: `single`, `packed`, `pile` or `bin`. Repeat one to have
    more of it."""
    easy_share: float = Field(0.6, ge=0, le=1)
    """The share of an evolved round's objects that are random. For `scorer` the default is 0.25."""
    easy_rounds: int = Field(1, ge=0, le=9999)
    """How many of the first rounds have no search. For `scorer` the default is 0."""
    labels: int = Field(2400, ge=0, le=100_000)
    """How many grasps are labelled in each scene of one object. In clutter, and with 0, which is
    the built-in planners' default, only the `trials` are kept."""
    trials: int = Field(2, ge=0, le=100_000)
    """How many grasps of each scene PyBullet tries, at most. For `scorer` the default is 12."""
    steps: int = Field(900, ge=1, le=10**8)
    """The number of training steps in each round. For `scorer` the default is 2,000."""
    validation: list[str] = Field([])
    """The sets, as for `bench`, by which the best weights are chosen. Unset, random objects do."""
    validation_objects: int = Field(80, ge=2, le=10_000)
    """How many random objects validate the weights. Each gets `placements` picks."""
    planner_train: str | None = Field(None, min_length=1)
    """Your planner's trainer: `file.py:function`, or a command with `{out}` in it. Unset, it is
    the function `train` beside `plan`."""


class ImproveSettings(EvolutionSettings):
    training: TrainingSettings

    def recorded(self) -> dict[str, Any]:
        used = {k: v for k, v in super().recorded().items() if k not in UNUSED}
        used["planner"] = without_passwords(str(self.planning.planner))
        used["validation"] = list(map(without_passwords, self.training.validation))
        return used | {"cpu_minutes": self.search.cpu_minutes}

    def handed_on(self) -> dict[str, Any]:
        """Returns the settings for the manifest of its scenes, with no folder of this machine's."""
        values = self.recorded()
        values |= {key: Path(values[key]).name for key in PATHS if values.get(key)}
        values |= {k: [Path(name).name for name in values[k]] for k in ("meshes", "validation")}
        return values | {"method": "improve"}

    def _problems(self) -> dict[str, object]:
        return super()._problems() | {
            "improve needs a planner": not self.planning.planner,
            "a builtin set is for testing, and may not choose the weights: give other validation": (
                any(map(is_builtin, self.training.validation))
            ),
            "train_on given needs meshes": (
                self.training.train_on == "given" and not self.shapes.meshes
            ),
            "give from_scratch or planner_weights, not both": (
                self.training.from_scratch and self.planning.planner_weights
            ),
        }
