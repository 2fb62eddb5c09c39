"""The one model of the settings. Files, flags, flow parameters and docs all come from it."""

import math
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pipeline.hands import FORCES, PRESET_FORCE, Hand

Family = Literal["lump", "shell", "ring", "limbs", "plates"]

LIGHTEST, DEFAULT_MASS, HEAVIEST = 0.02, 0.2, 5
SHIPPED_LAYERS = 5
SMALLEST_VOXEL, LARGEST_VOXEL = 0.003, 0.06
MOST_CELLS = 4_200_000  # The policy learns from a whole generation at once, in a few gigabytes.

RUN_ONLY = frozenset({"generations", "out", "workers", "scheduler", "sweep_timeout"})
"""Settings that have no effect on what a generation holds, and so may change on resuming."""


class SweepSettings(BaseModel):
    """What a build and a labelling share. Metres, kilograms and newtons."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    out: str = Field("data/builds/default", min_length=1)
    """The build's folder. A preset or a settings file puts its own name in place of `default`."""
    seed: int = Field(0, ge=0, lt=2**63)
    """The same seed and settings give the same data."""
    workers: int | None = Field(None, ge=1, le=512)
    """Local processes that sweep. Unset, there is one for each core."""
    sweep_timeout: float = Field(900.0, ge=1, le=86400)
    """Seconds after which a worker counts as hung."""

    mass: float | None = Field(None, ge=LIGHTEST, le=HEAVIEST)
    """Mass of every object. Unset, it is 0.2, unless `density` is given."""
    density: float | None = Field(None, gt=0, le=25000)
    """In kg/m³, for masses that grow with volume. They must lie in the range of `mass`."""
    units: Literal["m", "cm", "mm", "in"] = "m"
    """The unit of length in mesh files."""
    scale: float = Field(1.0, gt=0)
    """A further factor on the size of each mesh."""
    align: bool = False
    """Turn each mesh into its smallest box, for scans that lie askew to their axes."""

    hand: Hand | Literal["panda", "robotiq_2f85"] = "panda"
    """`panda`, `robotiq_2f85`, or a TOML file that describes a hand."""
    protocol: Literal["shake", "table"] = "shake"
    """Load a floating object in six directions, or lift it from a table."""
    approaches: int = Field(8, ge=1, le=64)
    """Approach directions about each closing axis."""
    force: float | None = Field(None, ge=1, le=235)
    """Closing force of each finger. Unset, it is the hand's, which is 20 for both presets."""
    friction: float = Field(0.5, ge=0.05, le=2)
    """Coefficient of friction between finger and object."""
    acceleration: float = Field(14.715, ge=1, le=100)
    """The load on the object, in m/s². On a table it is gravity plus the lift's acceleration."""
    max_shift: float = Field(0.005, ge=0.001, le=0.05)
    """How far an object may move in a stable grasp."""
    max_turn_degrees: float = Field(10.0, ge=1, le=45)
    """How far an object may turn in a stable grasp."""

    @property
    def grip(self) -> float:
        return self.force or (self.hand.force if isinstance(self.hand, Hand) else PRESET_FORCE)

    def mass_of(self, volume: float) -> float:
        return self.density * volume if self.density else self.mass or DEFAULT_MASS

    def recipe(self) -> dict[str, Any]:
        """The settings that decide the data."""
        return self.model_dump(exclude=set(RUN_ONLY))

    def _problems(self) -> dict[str, object]:
        """Each impossible combination's message, and whether it is so."""
        least, most = FORCES.get(str(self.hand), (0, math.inf))
        return {
            "give mass or density, not both": self.mass and self.density,
            f"force is {self.grip:g}, but the {self.hand} hand gives {least} to {most} N": (
                not least <= self.grip <= most
            ),
            "on a table, acceleration includes gravity, so it must be 9.81 or more": (
                self.protocol == "table" and self.acceleration < 9.81
            ),
        }

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if found := [message for message, is_so in self._problems().items() if is_so]:
            raise ValueError("; ".join(found))
        return self


class LabelSettings(SweepSettings):
    grid: int = Field(24, ge=4, le=32)
    """Voxels along the longest side of each mesh. A voxel is never under 3 mm."""

    def recipe(self) -> dict[str, Any]:
        """Files in other units may be added to a labelled set."""
        per_file = {"units", "scale", "align"}
        return {"method": "label"} | self.model_dump(exclude=per_file | RUN_ONLY)


class Settings(SweepSettings):
    population: int = Field(16, ge=2, le=1000)
    """Objects in each generation. Times grid³, it may be at most 4,200,000."""
    generations: int = Field(6, ge=0, le=9999)
    """The last generation. The first is 0."""
    scheduler: str | None = Field(None, pattern=r"^(\w+://)?[^\s/]+:\d{1,5}$")
    """A Dask scheduler's address, such as `tcp://127.0.0.1:8786`, to sweep on its cluster."""

    grid: int = Field(12, ge=4, le=32)
    """Voxels along each side of the grid."""
    extent: float = Field(0.12, ge=0.02, le=0.5)
    """Length of the grid's side. It must make voxels of 3 to 60 mm."""
    min_fill: float = Field(0.07, gt=0, le=1)
    """The least share of the grid that an object fills."""
    max_fill: float = Field(0.23, gt=0, le=1)
    """The greatest share of the grid that an object fills."""
    families: list[Family] = Field(["lump", "shell", "ring", "limbs", "plates"], min_length=1)
    """Kinds of shape in generation 0."""
    start_from: str | None = Field(None, min_length=1)
    """An earlier build or generation file, whose last objects become generation 0."""
    meshes: list[str] = Field([])
    """Mesh files or folders. Generation 0 is then these objects and variants of them."""

    method: Literal["earl", "ga", "random"] = "earl"
    """What proposes children."""
    objective: Literal["reachable", "paper"] = "reachable"
    """Minimise the share of reachable grasps that hold, or, as in the paper, of attempted ones."""
    min_stable: int = Field(8, ge=0, le=100000)
    """Confident stable grasps that every object must have. The paper's objective has no floor."""
    survival: Literal["crowding", "elitist"] = "crowding"
    """A child replaces the member most like it; or, as in the paper, all but the elites."""
    max_overlap: float = Field(0.75, ge=0.1, le=1)
    """Under crowding, the greatest intersection over union of any two objects."""
    min_resemblance: float = Field(0.6, ge=0, le=0.95)
    """The least intersection over union of an object with its ancestor in generation 0."""
    elites: int = Field(1, ge=0)
    """Under elitist survival, how many of the best objects always stay."""
    crossover_rate: float = Field(0.1, ge=0, le=1)
    """How often the genetic operators cross two parents before they mutate."""
    mutation_control: Literal["fixed", "one-fifth", "sarsa"] = "fixed"
    """What adapts how many voxels the genetic operators flip, from an eighth to 8 times 12."""
    screen: bool | None = None
    """Simulate only children that statics predicts to be harder. Unset, it is on for `earl`."""
    screen_proposals: int = Field(12, ge=1, le=256)
    """Proposals for each child in each round of screening."""
    screen_rounds: int = Field(5, ge=1, le=32)
    """Rounds of screening. Each varies the best proposal so far."""
    early_stop: bool = True
    """End a child's sweep once it cannot survive. Its fitness then counts as the worst."""

    policy: str = Field("pretrained", min_length=1)
    """`pretrained`, `untrained`, a file of weights, or a build whose policy to carry on."""
    policy_share: float = Field(0.75, ge=0, le=1)
    """The share of children that the policy makes. The genetic operators make the rest."""
    policy_layers: int = Field(SHIPPED_LAYERS, ge=3, le=7)
    """Layers of the actor, and of the critic. The pretrained policy has 5."""
    dropout: float = Field(0.05, ge=0, le=0.9)
    """Dropout in the actor and the critic."""
    learn: bool = True
    """Whether the policy goes on learning during the build."""
    learning_rate: float = Field(3e-4, gt=0, le=0.1)
    """Adam's learning rate."""
    loss: Literal["spo", "equation1"] = "spo"
    """The original SPO loss, or the EARL paper's equation 1."""
    reward_improvement: float = Field(1.0, ge=0, le=100)
    """Weight of a child's improvement on its parent."""
    reward_rank: float = Field(0.0, ge=0, le=100)
    """Weight of a child's rank among the children."""
    reward_diversity: float = Field(0.0, ge=0, le=100)
    """Weight of a child's distance from the population."""
    reward_fitness: float = Field(0.0, ge=0, le=100)
    """Weight of a child's fitness."""
    cut_losses: bool = True
    """Count a worse child as no improvement, where the paper counts a negative one."""

    @property
    def voxel_size(self) -> float:
        return self.extent / self.grid

    @property
    def volume(self) -> tuple[int, int]:
        """The fewest and the most voxels of an object."""
        cells = self.grid**3
        return math.ceil(self.min_fill * cells), math.floor(self.max_fill * cells)

    @property
    def screened(self) -> bool:
        return self.method == "earl" if self.screen is None else self.screen

    def _problems(self) -> dict[str, object]:
        low, high = self.volume
        lightest, heaviest = (self.mass_of(count * self.voxel_size**3) for count in (low, high))
        attempts = high * 3 * self.approaches
        return super()._problems() | {
            "give start_from or meshes, not both": self.start_from and self.meshes,
            f"min_fill {self.min_fill} and max_fill {self.max_fill} leave no possible volume": (
                low > high
            ),
            f"extent / grid makes voxels of {self.voxel_size * 1e3:.3g} mm, outside 3 to 60 mm": (
                not SMALLEST_VOXEL <= round(self.voxel_size, 9) <= LARGEST_VOXEL
            ),
            f"density makes objects of {lightest:.3g} to {heaviest:.3g} kg, outside 0.02 to 5 kg": (
                self.density and (lightest < LIGHTEST or heaviest > HEAVIEST)
            ),
            f"min_stable is {self.min_stable}, but no object has over {attempts} grasps to try": (
                self.objective == "reachable" and low <= high and self.min_stable > attempts
            ),
            f"friction bears 2 x {self.friction} x {self.grip} N, less than mass x acceleration, "
            "so no grasp can hold: raise force or friction, or lower the load": (
                2 * self.friction * self.grip < lightest * self.acceleration
            ),
            f"population x grid³ is {self.population * self.grid**3:,}, over {MOST_CELLS:,}": (
                self.population * self.grid**3 > MOST_CELLS
            ),
            f"elites ({self.elites}) must be fewer than population ({self.population})": (
                self.survival == "elitist" and self.elites >= self.population
            ),
            f'the pretrained policy has {SHIPPED_LAYERS} layers: for others, use "untrained"': (
                self.policy == "pretrained" and self.policy_layers != SHIPPED_LAYERS
            ),
        }
