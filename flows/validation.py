"""Flows that measure the optimiser. Each resumes, and fails if a result has regressed."""

from typing import Annotated, Any, Literal

from PIL import Image
from prefect import Flow, artifacts, flow
from prefect.states import Failed
from pydantic import Field

from hardgrasp.pipeline.errors import Regression
from hardgrasp.pipeline.pages.gallery import data_uri
from hardgrasp.pipeline.studies import MOST_ROLLOUTS
from hardgrasp.pipeline.studies.study import validate

from .refusal import refusing
from .runs import watch_this_run

Size = Annotated[
    Literal["quick", "full"], Field(description="Under 3 minutes on 2 cores, or up to an hour.")
]
Out = Annotated[str | None, Field(description="The folder for the results.")]
Workers = Annotated[int | None, Field(ge=1, le=512, description="Unset, one for each core.")]
Against = Annotated[str | None, Field(description="An earlier results.json to compare with.")]
Minutes = Annotated[float | None, Field(gt=0, le=1440, description="Of CPU, for each search.")]
Seeds = Annotated[int | None, Field(ge=1, le=100, description="Of each arm.")]


@flow(name="validate-functions", persist_result=False)
def validate_functions(
    size: Size = "full", out: Out = None, workers: Workers = None, against: Against = None
) -> Any:
    """The EARL paper's experiments, ablations, and CMA-ES and BBOB."""
    return _publish("functions", size, out, workers, against)


@flow(name="validate-neuroevolution", persist_result=False)
def validate_neuroevolution(
    size: Literal["quick", "full", "long"] = "full",
    out: Out = None,
    workers: Workers = None,
    against: Against = None,
    rollouts: Annotated[int, Field(ge=1, le=MOST_ROLLOUTS)] = 1,
) -> Any:
    """A GA, EARL and CMA-ES on three control tasks.

    Args:
        size: Under 3 minutes on 2 cores, or up to an hour. `long` aims at 300 on BipedalWalker.
        rollouts: Episodes to average for each fitness.
    """
    changes = {"rollouts": rollouts} if rollouts > 1 else {}
    return _publish("neuroevolution", size, out, workers, against, **changes)


@flow(name="validate-step-size", persist_result=False)
def validate_step_size(
    size: Size = "full", out: Out = None, workers: Workers = None, against: Against = None
) -> Any:
    """The 1/5 success rule against SARSA, on functions and on voxel objects."""
    return _publish("step-size", size, out, workers, against)


@flow(name="validate-adversarial", persist_result=False)
def validate_adversarial(
    size: Size = "full", out: Out = None, workers: Workers = None, against: Against = None
) -> Any:
    """Ways of finding hard objects, at equal numbers of sweeps."""
    return _publish("adversarial", size, out, workers, against)


@flow(name="validate-finding", persist_result=False)
def validate_finding(
    size: Literal["quick", "short", "full", "voxels"] = "full",
    out: Out = None,
    workers: Workers = None,
    against: Against = None,
    cpu_minutes: Minutes = None,
    seeds: Seeds = None,
) -> Any:
    """Ways of finding objects on which `scorer` fails, at equal CPU time.

    Args:
        size: Under 3 minutes on 2 cores; 4 CPU minutes an arm; or 20, on parts or on voxels.
    """
    return _publish("finding", size, out, workers, against, cpu_minutes=cpu_minutes, seeds=seeds)


@flow(name="validate-teaching", persist_result=False)
def validate_teaching(
    size: Literal["quick", "full"] = "full",
    out: Out = None,
    workers: Workers = None,
    against: Against = None,
    seeds: Seeds = None,
    set: str | None = None,
    outside: str | None = None,
    control: str | None = None,
) -> Any:
    """Training on equal sets of evolved objects, of random ones and of real meshes.

    Args:
        size: A minute on 2 cores, or about 3 CPU hours, of which building the set takes most.
        set: A large set to train on. Unset, one is built.
        outside: A folder of meshes in metres, to test on. Unset, the set's own test split.
        control: A folder of other meshes in metres, to train on as a control.
    """
    changes = {"seeds": seeds, "set": set, "outside": outside, "control": control}
    return _publish("teaching", size, out, workers, against, **changes)


FLOWS: dict[str, Flow[..., Any]] = {
    "functions": validate_functions,
    "neuroevolution": validate_neuroevolution,
    "step-size": validate_step_size,
    "adversarial": validate_adversarial,
    "finding": validate_finding,
    "teaching": validate_teaching,
}


@refusing
def _publish(name: str, *arguments: Any, **changes: Any) -> Any:
    """The path of the summary, or a failed state."""
    watch_this_run()
    outcome = validate(name, *arguments, **{k: v for k, v in changes.items() if v is not None})
    text = outcome.summary.read_text("utf-8").partition("\n![")[0]  # The UI cannot reach the files.
    artifacts.create_markdown_artifact(text, f"{name}-results")
    for plot in outcome.plots:
        artifacts.create_image_artifact(data_uri(Image.open(plot)), f"{plot.stem}-plot")
    if outcome.regressions:
        message = f"regressed: {'; '.join(outcome.regressions)}. See {outcome.summary}"
        return Failed(name="Regressed", message=message, data=Regression(message))
    return str(outcome.summary)
