"""The `improve-planner` flow."""

from functools import partial
from typing import Any

from prefect import flow, get_run_logger
from prefect.states import Cancelled

from hardgrasp.pipeline.config.improve import ImproveSettings
from hardgrasp.pipeline.errors import Busy
from hardgrasp.pipeline.training.history import Round, RunHistory
from hardgrasp.pipeline.training.improve import open_improver, request
from hardgrasp.pipeline.training.report import results_table

from .driver import Display, Status, run_as_tasks
from .options import with_parameters_of
from .refusal import refusing
from .runs import watch_this_run


@flow(name="improve-planner", persist_result=False)
@refusing
@with_parameters_of("improve", ImproveSettings)
def improve_planner(**values: Any) -> Any:
    """Evolve objects against a planner, train it on them, and benchmark it, round after round."""
    watch_this_run()
    asked = request(**values)
    try:
        with open_improver(asked) as improver:
            status = partial(_status, improver.history, improver.remaining().stop)
            display = Display("round", _log_round, "Rounds made", status, table="rounds")
            report = run_as_tasks(improver, display).report
    except Busy as busy:
        if asked.settings.training.add:  # The round of the night before is still going.
            return Cancelled(message=str(busy))
        raise
    get_run_logger().info("Report: %s", report)
    return str(report)


def _log_round(number: int, done: Round) -> None:
    get_run_logger().info("Round %d: success %.3f", number, done.success)


def _status(history: RunHistory, wanted: int) -> Status:
    done = len(history.rounds)
    return Status(done / wanted, f"{done} of {wanted}", results_table(history))
