"""A flow for each of the `STUDIES`. Each resumes, and fails if a result has regressed.

The flow `validate-step-size` is this module's `validate_step_size`, and so on.
"""

from inspect import Parameter
from typing import Any

from PIL import Image
from prefect import Flow, artifacts, flow
from prefect.states import Failed

from hardgrasp.pipeline.errors import Regression
from hardgrasp.pipeline.pages.gallery import data_uri
from hardgrasp.pipeline.studies.study import validate

from .options import set_parameters
from .refusal import refusing
from .runs import watch_this_run
from .studies import STUDIES


def _flow_of(name: str) -> Flow[..., Any]:
    """Makes the flow that runs the named study, with its options as the parameters."""
    study = STUDIES[name]
    options = study.options()

    def run(**values: Any) -> Any:
        changed = {key: value for key, value in values.items() if value != options[key].default}
        return _run_study(name, changed.pop("size", "full"), changed)

    run.__name__ = run.__qualname__ = f"validate_{name.replace('-', '_')}"
    run.__doc__ = study.description
    parameters = [
        Parameter(key, Parameter.KEYWORD_ONLY, default=option.default, annotation=option.annotation)
        for key, option in options.items()
    ]
    set_parameters(run, parameters)
    return flow(name=f"validate-{name}", persist_result=False)(run)


@refusing
def _run_study(name: str, size: str, options: dict[str, Any]) -> Any:
    """Runs a study, and shows its results. It returns its summary's path, or a failed state."""
    watch_this_run()
    outcome = validate(name, size, **options)
    text = outcome.summary.read_text("utf-8").partition("\n![")[0]  # The UI cannot reach the files.
    artifacts.create_markdown_artifact(text, f"{name}-results")
    for plot in outcome.plots:
        artifacts.create_image_artifact(data_uri(Image.open(plot)), f"{plot.stem}-plot")
    if outcome.regressions:
        message = f"regressed: {'; '.join(outcome.regressions)}. See {outcome.summary}"
        return Failed(name="Regressed", message=message, data=Regression(message))
    return str(outcome.summary)


FLOWS = {name: _flow_of(name) for name in STUDIES}
"""Each study's flow, by the study's name."""

# A deployment finds its flow by this module's name and its function's.
globals().update({made.fn.__name__: made for made in FLOWS.values()})
