"""What is known of each object that a planner has tried, and which are worth more picks."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from earl import Individual, Space
from earl.optimiser import State
from earl.population import genomes
from earl.space import Floats, Genome
from grasp_data.picks import Picks
from grasp_data.records import Bools

One = TypeVar("One", bound=Individual)

FIRST, MOST = 2, 16
"""An object's first picks, and the most that it gets. Each re-test doubles them."""
CLEAR = 0.55
"""From this `failure`, which takes 7 of 8 picks, an object gets more only while it leads."""
HOPELESS = 0.45
"""An object gets no more if, even with one more failure, it would have failed less often."""
PRIOR_PICKS = 3
"""A belief counts the surrogate as so many picks; a `failure` counts so many that succeeded."""
OPTIMISM = 0.5
"""Standard deviations by which a race hopes for more than it believes."""


@dataclass(eq=False, kw_only=True)
class Candidate(Individual):
    split: str
    features: Floats
    """Of its likeliest resting poses, as the surrogate takes them."""
    forebear: str = ""
    """The id of its nearest ancestor that is stored, or its own if it is."""
    picks: Picks | None = None
    """The search's own, each at a new placement."""
    earned: Floats = field(default_factory=lambda: np.empty(0))
    """For each pick that is one of its `failures`, 1 less its chance; and else 0."""
    prior: float = 0.0
    """The failure that is expected of its shape."""
    barred: bool = False
    """Its sweep failed; or it fell short of the floor, and has no proven grasp on a table."""

    @property
    def failure(self) -> float:
        """From simulated picks alone, and drawn towards 0 where they are few."""
        return float(self.earned.sum() / (len(self.earned) + PRIOR_PICKS))

    @property
    def belief(self) -> float:
        return self.failure + PRIOR_PICKS * self.prior / (len(self.earned) + PRIOR_PICKS)

    @property
    def hope(self) -> float:
        variance = self.belief * (1 - self.belief) / (len(self.earned) + PRIOR_PICKS + 1)
        return float(self.belief + OPTIMISM * np.sqrt(variance))

    @property
    def next_picks(self) -> range:
        done = len(self.earned)
        hopeless = (self.earned.sum() + 1) / (done + 1) < HOPELESS
        return range(done, done if hopeless else min(max(2 * done, FIRST), MOST))


def failures(picks: Picks) -> Bools:
    """The regretted picks that also failed as they were planned.

    On a thin plate any error of height lowers the chance of a pick that lifts it.
    """
    return picks.regretted & (picks.outcome != "kept")


def ranked_by(
    value: Callable[[One], float], candidates: Iterable[One], sharing: float
) -> list[tuple[One, float]]:
    """The highest first. Each value is taken times `sharing` for each higher one of its family."""
    families, shared = Counter[bytes](), []
    for one in sorted(candidates, key=value, reverse=True):
        shared.append((one, value(one) * sharing ** families[family := one.founder.tobytes()]))
        families[family] += 1
    return sorted(shared, key=lambda pair: -pair[1])


def unlike(
    ranked: Iterable[One], space: Space, limit: float, taken: Sequence[One] = ()
) -> Iterator[One]:
    """Each that is no more like an earlier one, or one that is `taken`, than the limit."""
    kept = list(taken)
    for one in ranked:
        if not kept or (one not in kept and _likeness(one.genome, kept, space).max() <= limit):
            kept.append(one)
            yield one


def rival(genome: Genome, others: Sequence[Candidate], space: Space, limit: float) -> float:
    """The belief in the hardest of these that is too like it; 0 if none is."""
    alike = np.flatnonzero(_likeness(genome, others, space) > limit).tolist() if others else []
    return max((others[i].belief for i in alike), default=0)


def _likeness(genome: Genome, others: Sequence[Individual], space: Space) -> Floats:
    return space.similarities(genome, genomes(others))


_COLUMNS = "genome", "founder", "maker", "split", "features", "forebear", "prior", "barred"


def packed(candidates: Sequence[Candidate]) -> State:
    state = {name: np.array([getattr(one, name) for one in candidates]) for name in _COLUMNS}
    state["counts"] = np.array([len(one.earned) for one in candidates])
    state["earned"] = np.concatenate([one.earned for one in candidates])
    if picks := [one.picks for one in candidates if one.picks]:
        state |= vars(Picks.joined(picks))
    return {f"candidates/{name}": array for name, array in state.items()}


def unpacked(state: Mapping[str, np.ndarray]) -> list[Candidate]:
    own = {name.removeprefix("candidates/"): array for name, array in state.items()}
    columns = [own[name] if own[name].ndim > 1 else _plain(own[name]) for name in _COLUMNS]
    ends, candidates = own["counts"].cumsum(), []
    picks = Picks.from_arrays(own) if ends[-1] else None
    for *row, count, end in zip(*columns, own["counts"], ends, strict=True):
        candidates.append(one := Candidate(**dict(zip(_COLUMNS, row, strict=True))))
        one.earned = own["earned"][end - count : end]
        one.picks = picks[end - count : end] if picks and count else None
    return candidates


def _plain(column: np.ndarray) -> list[object]:
    """A genome of several fields stays a record."""
    return list(column) if column.dtype.names else column.tolist()
