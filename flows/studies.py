"""Lists the validation studies. Their flows and the flags of `validate` are made from this list."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from pydantic.fields import FieldInfo

Options = dict[str, tuple[Any, FieldInfo]]
"""Each option's type and its field, which has its default, its limits and its help."""


class Study(NamedTuple):
    """How a user starts the study in `pipeline.studies` that has the same name."""

    description: str
    sizes: tuple[str, ...] = ("quick", "full")
    sizes_help: str = "Under 3 minutes on 2 cores, or up to an hour."
    own_options: tuple[str, ...] = ()
    """Those of `OWN_OPTIONS` that it takes."""

    def parameters(self) -> dict[str, tuple[Any, Any]]:
        """Returns the annotation and the default of each parameter of its flow."""
        size = Literal[self.sizes], Field("full", description=self.sizes_help)
        own = {name: OWN_OPTIONS[name] for name in self.own_options}
        found = {}
        for name, (kind, field) in ({"size": size} | SHARED_OPTIONS | own).items():
            limited = Annotated[kind, *field.metadata] if field.metadata else kind
            optional = limited | None if field.default is None else limited
            found[name] = Annotated[optional, Field(description=field.description)], field.default
        return found


SHARED_OPTIONS: Options = {
    "out": (str, Field(None, description="The folder for the results.")),
    "workers": (int, Field(None, ge=1, le=512, description="Unset, one for each core.")),
    "against": (str, Field(None, description="An earlier results.json. It fails if it is worse.")),
}
"""The options of every study, beside its size."""

OWN_OPTIONS: Options = {
    "rollouts": (int, Field(1, ge=1, le=100, description="Episodes to average for each fitness.")),
    "cpu_minutes": (float, Field(None, gt=0, le=1440, description="The budget of each search.")),
    "seeds": (int, Field(None, ge=1, le=100, description="The number of runs of each arm.")),
    "set": (str, Field(None, description="A large set to train on. Unset, one is built.")),
    "outside": (
        str,
        Field(None, description="A folder of meshes in metres to test on. Unset, the test split."),
    ),
    "control": (
        str,
        Field(None, description="A folder of other meshes in metres, to train on as a control."),
    ),
}
"""The options that only some studies have. Each replaces a field of the study's `Size`."""

STUDIES = {
    "functions": Study("The EARL paper's experiments, ablations, and CMA-ES and BBOB."),
    "neuroevolution": Study(
        "A GA, EARL and CMA-ES on three control tasks.",
        sizes=("quick", "full", "long"),
        sizes_help="Under 3 minutes on 2 cores; up to an hour; or until 300 on BipedalWalker.",
        own_options=("rollouts",),
    ),
    "step-size": Study("The 1/5 success rule against SARSA, on functions and on voxel objects."),
    "adversarial": Study("Ways of finding hard objects, at equal numbers of sweeps."),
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
