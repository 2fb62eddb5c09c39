"""The `improve-planner` flow."""

from contextlib import suppress
from typing import Any

from prefect import artifacts, flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled

from hardgrasp.pipeline.config.improve import ImproveSettings
from hardgrasp.pipeline.errors import Busy
from hardgrasp.pipeline.training.improve import finish, open_improver, request
from hardgrasp.pipeline.training.report import results_table

from .options import with_parameters_of
from .refusal import refusing
from .runs import AWAY, tag_this_run, watch_this_run


@flow(name="improve-planner", persist_result=False)
@refusing
@with_parameters_of("improve", ImproveSettings)
def improve_planner(**values: Any) -> Any:
    """Evolve objects against a planner, train it on them, and benchmark it, round after round."""
    watch_this_run()
    asked = request(**values)

    @task(cache_policy=NO_CACHE, task_run_name="round-{number}", persist_result=False)
    @refusing
    def one_round(number: int) -> None:
        get_run_logger().info("Round %d: success %.3f", number, improver.advance().success)
        finish(improver)

    try:
        with open_improver(asked) as improver:
            tag_this_run(asked.settings.run.folder)
            for number in improver.remaining():
                one_round(number, return_state=True).result()
            done = finish(improver)
    except Busy as busy:
        if asked.settings.training.add:  # Last night's is still going.
            return Cancelled(message=str(busy))
        raise
    with suppress(*AWAY):
        artifacts.create_table_artifact(results_table(done.ledger), "rounds", f"See {done.report}")
    return str(done.report)
