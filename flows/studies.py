"""Lists the validation studies. Their flows and the flags of `validate` are made from this list."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field


class Option(NamedTuple):
    """A parameter of a study's flow, which is also a flag of `validate`."""

    kind: Any
    """The option's type, with any limits on its value."""
    help: str
    default: Any = None

    @property
    def annotation(self) -> Any:
        """The type from which Prefect makes its form, and by which it checks a value."""
        kind = self.kind | None if self.default is None else self.kind
        return Annotated[kind, Field(description=self.help)]


def _above_zero(kind: type, most: int) -> Any:
    return Annotated[kind, Field(gt=0, le=most)]


class Study(NamedTuple):
    """How a user starts the study in `pipeline.studies` that has the same name."""

    description: str
    sizes: tuple[str, ...] = ("quick", "full")
    sizes_help: str = "Under 3 minutes on 2 cores, or up to an hour."
    own_options: tuple[str, ...] = ()
    """The names of the `OWN_OPTIONS` that this study takes."""

    def options(self) -> dict[str, Option]:
        """Returns all the parameters of its flow, by their names."""
        size = Option(Literal[self.sizes], self.sizes_help, "full")
        own = {name: OWN_OPTIONS[name] for name in self.own_options}
        return {"size": size} | SHARED_OPTIONS | own


SHARED_OPTIONS = {
    "out": Option(str, "The folder for the results."),
    "workers": Option(_above_zero(int, 512), "The number of processes. Unset, one for each core."),
    "against": Option(str, "An earlier results.json. The run fails if it does worse."),
}
"""The options of every study, beside its size."""

OWN_OPTIONS = {
    "rollouts": Option(_above_zero(int, 100), "The episodes to average for each fitness.", 1),
    "cpu_minutes": Option(_above_zero(float, 1440), "The budget of each search."),
    "seeds": Option(_above_zero(int, 100), "The number of runs of each arm."),
    "set": Option(str, "A large set to train on. Unset, one is built."),
    "outside": Option(str, "A folder of meshes in metres to test on. Unset, the set's test split."),
    "control": Option(str, "A folder of other meshes in metres, to train on as a control."),
}
"""The options that only some studies have. Each replaces a field of the study's `Size`."""

STUDIES = {
    "functions": Study("The EARL paper's experiments, ablations, and CMA-ES and BBOB."),
    "neuroevolution": Study(
        "A GA, EARL and CMA-ES on three control tasks.",
        sizes=("quick", "full", "long"),
        sizes_help="Under 3 minutes on 2 cores; up to an hour; or 2.5 CPU hours on BipedalWalker.",
        own_options=("rollouts",),
    ),
    "step-size": Study("The 1/5 success rule against SARSA, on functions and on voxel objects."),
    "adversarial": Study("The EARL paper's search for hard objects, with four controls."),
    "finding": Study(
        "Ways of finding objects on which `scorer` fails, at equal CPU time.",
        sizes=("quick", "short", "full", "voxels"),
        sizes_help="Under 3 minutes on 2 cores; 4 CPU minutes an arm; or 20, on parts or voxels.",
        own_options=("cpu_minutes", "seeds"),
    ),
    "teaching": Study(
        "Training on equal sets of evolved objects, of random ones and of real meshes.",
        sizes_help="A minute on 2 cores, or about 3 CPU hours, most of them to build the set.",
        own_options=("seeds", "set", "outside", "control"),
    ),
}
"""The studies, by the names that `hardgrasp validate` takes."""
