"""The settings of `train`."""

from pydantic import Field

from .group import Composite, Group


class StoredTrainingSettings(Group):
    out: str = Field("weights.npz", min_length=1)
    """The new file for the weights."""
    planner: str = Field("scorer", min_length=1)
    """The planner to train: `scorer` or `vgn`."""
    planner_weights: str | None = Field(None, min_length=1)
    """Weights to start from. Unset, it starts from nothing."""
    fine_tune: bool = False
    """Start from the weights that ship."""
    generations: list[str | int] = Field(["all"], min_length=1)
    """The generations of each build to train on: numbers, or `all`."""
    confident_only: bool = False
    """Leave out the stored labels whose chance is near a half."""
    own_share: float | None = Field(None, ge=0, le=1)
    """The share of views in which the fast engine labels the network's own proposals. Unset, it is
    0 if all the sets have rough grasps, and otherwise 0.7."""
    steps: int = Field(2000, ge=1, le=10**7)
    """The number of steps of the optimiser."""
    test: list[str] = Field([])
    """More sets to try the new weights on, beside the held-out objects."""
    seed: int = Field(0, ge=0, lt=2**63)
    """It decides the first weights, the views and the batches."""


class TrainSettings(Composite):
    training: StoredTrainingSettings
