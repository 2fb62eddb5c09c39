"""The folder of an improvement. A round exists once `improve.json` lists it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from grasp_data.files import sha256

from ..errors import BuildError
from ..runtime.records import RunRecord, check_same_settings

RECORD = RunRecord("improve", 2)
TIE = 0.02
"""A validation set cannot tell apart rounds this near, and the later has learned more."""


@dataclass
class Round:
    weights: str | None
    """A path in the folder. Only round 0 may have none."""
    hash: str
    shares: dict[str, float]
    """Of each result, on the validation set."""
    interval: list[float]
    seconds: dict[str, float]
    """Of CPU time, by the step."""
    start: int = 0
    """The round whose weights it was trained from."""
    failures: list[float] = field(default_factory=list)
    """Of those weights, on each hard object that the round's search has found."""
    picks: int = 0
    """Of the validation set."""

    @property
    def success(self) -> float:
        return self.shares["kept"]


@dataclass
class RunHistory:
    folder: Path
    settings: dict[str, Any]
    rounds: list[Round] = field(default_factory=list)
    setback: float = 0.05
    """Training goes on from the newest weights unless they lift this much less than the best."""

    @classmethod
    def load(cls, folder: Path) -> Self:
        record = RECORD.read(folder)
        return cls(folder, record["settings"], [Round(**row) for row in record["rounds"]])

    @classmethod
    def at(cls, folder: Path, settings: dict[str, Any]) -> Self:
        """A new one, or the folder's own if that has the same settings and is whole."""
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
        """The latest of those that tie for it."""
        least = max(row.success for row in self.rounds) - TIE
        return max(i for i, row in enumerate(self.rounds) if row.success >= least)

    @property
    def start(self) -> int:
        """The round whose weights the next one trains."""
        set_back = self.rounds[-1].success < self.rounds[self.best].success - self.setback
        return self.best if set_back else len(self.rounds) - 1

    def weights(self, number: int) -> Path | None:
        name = self.rounds[number].weights
        return self.folder / name if name else None
