"""The `bench-planner` flow."""

from typing import Any

from prefect import artifacts, flow
from prefect.states import Failed

from hardgrasp.pipeline.bench.figures import summary
from hardgrasp.pipeline.bench.request import request
from hardgrasp.pipeline.bench.running import run_bench
from hardgrasp.pipeline.config.bench import BenchSettings
from hardgrasp.pipeline.errors import Regression

from .options import with_parameters_of
from .refusal import refusing
from .runs import tag_this_run, watch_this_run


@flow(name="bench-planner", persist_result=False)
@refusing
@with_parameters_of("bench", BenchSettings)
def bench_planner(
    sets: str | list[str],
    planner: str | list[str],
    planner_weights: str | list[str] | None = None,
    against: str | None = None,
    **values: Any,
) -> Any:
    """Run planners on sets of objects: on each alone, or in scenes that they must clear.

    Args:
        sets: Builds, generation files, meshes or folders of them.
        planner: `scorer`, `antipodal`, `vgn`, `module:function`, `file.py:function` or an address.
        planner_weights: For `vgn` first, and then for functions, in order.
        against: An earlier result. The run fails if a planner has regressed.
    """
    watch_this_run()
    asked = request(sets, planner, planner_weights, against, **values)
    done = run_bench(asked, on_start=tag_this_run)
    artifacts.create_table_artifact(summary(done.bench), "bench", f"Report: {done.report}")
    if done.regressions:
        message = f"{' '.join(done.regressions)} See {done.report}"
        return Failed(name="Regressed", message=message, data=Regression(message))
    return str(done.report)
