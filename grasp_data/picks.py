"""What a planner did with an object, at each of several placements on a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

RESULTS = ("kept", "dropped", "collides", "none")
"""The coarse results of a pick. It is `none` if the planner offered no grasp."""
REGRET_CHANCE = 0.5
"""A pick with a chance under this counts as likely to fail."""
SUSPECT_SHARE = 0.9
"""If this share of a planner's picks miss or collide, its poses may be in the wrong frame."""
SUSPECT_MIN_PICKS = 4
"""The fewest picks from which to suspect that."""


def result_of(outcome: NDArray[np.str_], collides: NDArray[np.bool_]) -> NDArray[np.str_]:
    """Returns one of `RESULTS` for each pick. Only a pick that fails counts as colliding."""
    failure = np.where(collides, "collides", "dropped")
    return np.where(np.isin(outcome, ("kept", "none")), outcome, failure)


@dataclass(frozen=True, eq=False)
class Picks:
    """K picks of one object by a planner, with a row of each array for each pick.

    A pose takes the hand frame to the object frame, and is NaN if there is none.
    """

    placement: NDArray[np.float64]
    """(K, 4, 4) object frame to table frame."""
    outcome: NDArray[np.str_]
    """`kept`; how it failed, such as `slid_out`; or `none`."""
    pose: NDArray[np.float64]
    """The grasp that was run."""
    score: NDArray[np.float64]
    """The planner's own score for that grasp."""
    offered: NDArray[np.int64]
    """How many grasps the planner returned."""
    solvable: NDArray[np.bool_]
    """Whether some grasp is known to lift the object from this placement."""
    solution: NDArray[np.float64]
    """A grasp that is likely to lift the object here: the planner's own, or a dense sampler's."""
    visible: NDArray[np.bool_]
    """The object is tall and wide enough for a depth camera to tell it from the table."""
    seed: NDArray[np.int64]
    """The seed from which the planner's views were rendered."""
    views: NDArray[np.str_]
    """What the planner asked to see, as a line of JSON for each view."""
    chance: NDArray[np.float64]
    """The chance that the grasp lifts the object under a robot's errors."""
    collides: NDArray[np.bool_]
    """The open gripper touched something on its way in. The pick may be kept all the same."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """Makes picks from stored arrays, and fills in those that older formats lack.

        An older pick had one trial, and was not run if it collided.
        """
        outcome = arrays["outcome"]
        implied = {"chance": (outcome == "kept").astype(float), "collides": outcome == "collides"}
        return cls(**{name: (implied | dict(arrays))[name] for name in cls.__match_args__})

    def __len__(self) -> int:
        return len(self.outcome)

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(**{name: array[rows] for name, array in vars(self).items()})

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Concatenates several sets of picks."""
        return cls(*(np.concatenate([getattr(p, name) for p in parts]) for name in vars(parts[0])))

    @property
    def result(self) -> NDArray[np.str_]:
        """Each pick's coarse result, which is one of `RESULTS`."""
        return result_of(self.outcome, self.collides)

    @property
    def regretted(self) -> NDArray[np.bool_]:
        """Whether each pick is likely to fail, although another grasp lifts the object."""
        return self.solvable & (self.chance < REGRET_CHANCE)

    def shares(self) -> dict[str, float]:
        """Returns the share of picks that have each result, are solvable, and are regretted."""
        counted = {name: self.result == name for name in RESULTS}
        counted |= {"solvable": self.solvable, "regret": self.regretted}
        return {name: float(flags.mean()) for name, flags in counted.items()}

    @property
    def frame_is_suspect(self) -> bool:
        """Whether nearly every grasp misses or collides, as it does in the wrong frame."""
        astray = ((self.outcome == "misses") | self.collides)[self.offered > 0]
        return bool(len(astray) >= SUSPECT_MIN_PICKS and astray.mean() >= SUSPECT_SHARE)
