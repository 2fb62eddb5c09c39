"""The settings of where a run works and how far it goes. None changes what a generation holds."""

from pathlib import Path

from pydantic import Field

from grasp_data.remote import is_address

from .group import Group


class RunSettings(Group):
    """The output folder and the local workers, which every command that simulates has."""

    per_run = frozenset({"out", "workers", "sweep_timeout"})

    out: str = Field("data/builds/default", min_length=1)
    """The folder for the results. A build's is named after its preset or its settings file."""
    workers: int | None = Field(None, ge=1, le=512)
    """The number of worker processes on this machine. Unset, there is one for each core."""
    sweep_timeout: float = Field(900.0, ge=1, le=86400)
    """The seconds after which a worker that has not finished its job counts as hung."""

    @property
    def folder(self) -> Path:
        """The output folder, as an absolute path."""
        return Path(self.out).expanduser().absolute()

    def _problems(self) -> dict[str, object]:
        needs_a_folder = (
            f"{self.out} is an address, and this command writes only to a folder: write to one, "
            f"then run `hardgrasp export DIR --format hardgrasp --out {self.out}`"
        )
        return {needs_a_folder: is_address(self.out)}


class ClusterSettings(RunSettings):
    """The same, for a command that can also spread its work over a Dask cluster."""

    per_run = RunSettings.per_run | {"scheduler"}

    scheduler: str | None = Field(None, pattern=r"^(\w+://)?[^\s/]+:\d{1,5}$")
    """A Dask scheduler's address, such as `tcp://127.0.0.1:8786`, to work on its cluster."""


class BuildRunSettings(ClusterSettings):
    """The same for a build, which can be extended by raising its number of generations."""

    per_run = ClusterSettings.per_run | {"generations"}

    generations: int = Field(6, ge=0, le=9999)
    """The number of generations to evolve after generation 0, which is the starting objects."""
