"""The folder of an improvement. A round exists once `improve.json` lists it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from grasp_data.files import sha256

from ..errors import BuildError
from ..runtime.records import RunRecord, check_same_settings

RECORD = RunRecord("improve", 2)
"""The record that marks a folder as an improvement's, and lists its rounds."""
TIE_MARGIN = 0.02
"""A validation set cannot tell apart success rates this near, so the later round wins."""
MAX_SETBACK = 0.05
"""Training goes on from the newest weights, unless their success is this far below the best."""


@dataclass
class Round:
    """The record of one finished round. Round 0 only measures the first weights."""

    weights: str | None
    """The path of its weights within the folder. Only round 0 may have none."""
    hash: str
    """The SHA-256 of those weights."""
    shares: dict[str, float]
    """The share of the picks on the validation set that had each result."""
    interval: list[float]
    """The 95% confidence interval of its success rate."""
    seconds: dict[str, float]
    """The CPU time of each of its steps."""
    start: int = 0
    """The round whose weights it was trained from."""
    failures: list[float] = field(default_factory=list)
    """How often those weights failed on each hard object that the round's search found."""
    picks: int = 0
    """The number of picks on the validation set."""

    @property
    def success(self) -> float:
        """The share of the validation picks that lifted their object."""
        return self.shares["kept"]


@dataclass
class RunHistory:
    """The settings and the finished rounds of an improvement."""

    folder: Path
    settings: dict[str, Any]
    rounds: list[Round] = field(default_factory=list)

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = RECORD.read(folder)
        return cls(folder, record["settings"], [Round(**row) for row in record["rounds"]])

    @classmethod
    def at(cls, folder: Path, settings: dict[str, Any]) -> Self:
        """Returns the folder's history, or a new one. It refuses one that cannot go on."""
        if not (record := RECORD.find(folder)) or not record["rounds"]:
            return cls(folder, settings)
        if record["format_version"] < RECORD.version:
            raise BuildError(
                f"{folder} has lessons of an older form. Choose another --out, and go on from its "
                f"best weights with --planner-weights"
            )
        check_same_settings(folder, record["settings"], settings)
        history = cls.load(folder)
        for number in {history.best, history.start}:
            path = history.weights(number)
            if path and not (path.is_file() and sha256(path) == history.rounds[number].hash):
                raise BuildError(f"cannot go on from {folder}: {path} is missing or changed")
        return history

    def save(self) -> None:
        rounds = [asdict(row) for row in self.rounds]
        RECORD.write(self.folder, {"settings": self.settings, "rounds": rounds})

    @property
    def best(self) -> int:
        """The number of the round with the best weights. Of those that tie, it is the latest."""
        least = max(row.success for row in self.rounds) - TIE_MARGIN
        return max(i for i, row in enumerate(self.rounds) if row.success >= least)

    @property
    def start(self) -> int:
        """The number of the round whose weights the next one trains."""
        set_back = self.rounds[-1].success < self.rounds[self.best].success - MAX_SETBACK
        return self.best if set_back else len(self.rounds) - 1

    def weights(self, number: int) -> Path | None:
        """Returns the path of a round's weights, if it has any."""
        name = self.rounds[number].weights
        return self.folder / name if name else None


@dataclass(frozen=True)
class Improved:
    """What `improve` returns."""

    ledger: RunHistory
    weights: Path | None
    """The best weights, or None if no round has beaten a planner that had none."""
    report: Path
