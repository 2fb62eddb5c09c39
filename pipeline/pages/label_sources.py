"""Says which engine gave a set's labels, and how far PyBullet's audit agrees with them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from grasp_data import Generation, Selection
from grasp_data.records import ENGINES, NOT_AUDITED, PREDICTOR, Bools

from ..wording import count, percent

ENGINE_WORDS = {"pybullet": "in PyBullet", "fast": "by the fast engine"}
"""The words that end the sentence "The labels are simulated ...", for each engine."""
FAST_ENGINE = "The fast engine is hardgrasp's own solver for one object in a gripper."


@dataclass
class LabelSources:
    """Counts of a selection's grasps, by where their labels came from."""

    verdicts: Counter[str] = field(default_factory=Counter)
    """The number of grasps whose exact trial each engine ran."""
    chances: Counter[str] = field(default_factory=Counter)
    """The number of grasps whose perturbed trials each engine ran."""
    predicted: int = 0
    """The chances that a network gave, in whole or in part."""
    unperturbed: int = 0
    """The grasps whose chance is only their exact trial's verdict."""
    unsimulated: int = 0
    """The grasps of scenes that were never tried in their scene."""
    audited: int = 0
    """The grasps on which PyBullet gave a second opinion."""
    agreed: int = 0
    """The audited grasps on which PyBullet agrees with the label."""

    @classmethod
    def of(cls, selection: Selection) -> Self:
        """Counts the chosen grasps of every file of a selection."""
        sources = cls()
        for number, file in enumerate(selection.files):
            rows = selection.places[selection.places[:, 0] == number, 1]
            with file:
                if file.scene_count:
                    sources._add_scenes(file)
                else:
                    chosen = np.isin(np.arange(len(file)), rows)
                    sources._add_objects(file, np.repeat(chosen, np.diff(file.grasp_offsets)))
        return sources

    def of_verdicts(self) -> str:
        """Says what simulated the labels. Backticks mark code."""
        text = f"The labels are simulated {_engines(self.verdicts)}".rstrip()
        if self.unsimulated:
            text += (
                f", but for {self.unsimulated:,} that are predicted or were tried with the object "
                "alone, which `simulated` marks"
            )
        text += ". No robot tried them."
        if self.audited:
            agreement = f"{self.agreed:,} of {count(self.audited, 'audited grasp')}"
            text += f" PyBullet agrees on {agreement} ({percent(self.agreed / self.audited)})."
        return text

    def of_chances(self) -> str:
        """Says what a chance is, and how the chances were found."""
        sentences = [
            "Its `chance` estimates the share of trials that succeed under small errors of pose, "
            "friction and centre of mass."
        ]
        if self.predicted:
            sentences.append(
                f"For {count(self.predicted, 'grasp')} a network predicted it from the exact "
                "trial, and only doubtful ones also had perturbed trials, which `trials` counts."
            )
        if self.unperturbed:
            sentences.append(
                f"For {count(self.unperturbed, 'grasp')} there was only the exact trial, so the "
                "chance is 0 or 1."
            )
        if self.chances:
            which = "Every other" if self.predicted or self.unperturbed else "Every"
            sentences.append(f"{which} chance is simulated {_engines(self.chances)}.")
        if "fast" in self.verdicts + self.chances:
            sentences.append(FAST_ENGINE)
        return " ".join(sentences)

    def _add_scenes(self, file: Generation) -> None:
        simulated = file.array("scene_grasps/simulated")
        self.verdicts += _by_engine(file.array("scene_grasps/engine")[simulated])
        self.unsimulated += int(np.sum(~simulated))

    def _add_objects(self, file: Generation, chosen: Bools) -> None:
        """Adds to the counts the `chosen` grasps of a file of single objects."""
        engine, chance_engine, trials, audit = (
            file.array(f"grasps/{name}")[chosen]
            for name in ("engine", "chance_engine", "trials", "audit")
        )
        predicted = chance_engine == PREDICTOR
        audited = audit != NOT_AUDITED
        self.verdicts += _by_engine(engine)
        self.chances += _by_engine(chance_engine[~predicted & (trials > 0)])
        self.predicted += int(predicted.sum())
        self.unperturbed += int(np.sum(~predicted & (trials == 0)))
        if audited.any():
            self.audited += int(audited.sum())
            self.agreed += int(np.sum(audit == file.array("grasps/kept")[chosen]))


def _by_engine(numbers: np.ndarray) -> Counter[str]:
    return Counter(dict(zip(ENGINES, np.bincount(numbers).tolist(), strict=False)))


def _engines(counts: Counter[str]) -> str:
    """Names the one engine, or each engine with its number of grasps."""
    if len(counts) == 1:
        return ENGINE_WORDS[next(iter(counts))]
    return " and ".join(f"{ENGINE_WORDS[name]} ({count(n, 'grasp')})" for name, n in counts.items())
