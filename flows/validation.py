"""Flows that measure the optimiser."""

from typing import Literal

from PIL import Image
from prefect import artifacts, flow

from flows.refusal import refusing
from pipeline.adversarial import FOLDER, SIZES, compare_methods
from pipeline.adversarial_summary import PLOT, write_summary
from pipeline.report.gallery import data_uri


@flow(name="validate-adversarial", persist_result=False)
@refusing
def validate_adversarial(
    size: Literal["quick", "full"] = "full", out: str | None = None, workers: int | None = None
) -> str:
    """Compare six ways of finding hard objects, at equal numbers of sweeps.

    Args:
        size: `full` takes under an hour on 2 cores, and `quick` a few minutes. Both resume.
        out: The folder for the results.
        workers: Runs at a time. Unset, there is one for each core.
    """
    folder = FOLDER / size if out is None else out
    summary = write_summary(compare_methods(SIZES[size], folder, workers), folder)
    artifacts.create_markdown_artifact(summary.read_text("utf-8"), "adversarial-results")
    artifacts.create_image_artifact(data_uri(Image.open(summary.parent / PLOT)), "adversarial-plot")
    return str(summary)
