"""The `train-planner` flow."""

from typing import Any

from prefect import flow, get_run_logger

from hardgrasp.pipeline.config.train import TrainSettings
from hardgrasp.pipeline.training.stored import request

from .options import with_parameters_of
from .refusal import refusing
from .runs import watch_this_run


@flow(name="train-planner", persist_result=False)
@refusing
@with_parameters_of("train", TrainSettings)
def train_planner(sets: str | list[str], **values: Any) -> Any:
    """Train a built-in planner on stored sets, and try it on objects that it has not seen.

    Args:
        sets: Builds, labelled parts or sets of scenes.
    """
    watch_this_run()
    return str(request(sets, **values).run(get_run_logger().info).weights)
