"""Runs six ways of finding hard objects at equal numbers of sweeps, under one survival rule."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from grasp_data.files import write_whole
from pipeline.errors import BuildError
from pipeline.evaluator import Evaluator
from pipeline.evolution import Evolution
from pipeline.folder import JOURNAL, locked
from pipeline.isolation import Failure
from pipeline.jobs import Judge
from pipeline.journal import Journal
from pipeline.search import make_optimiser
from pipeline.settings import Settings
from pipeline.workers import in_this_process, local_workers

FOLDER = Path("data/validation/adversarial")

METHODS: dict[str, dict[str, Any]] = {
    "random search": {"method": "random"},
    "GA": {"method": "ga"},
    "GA with the screen": {"method": "ga", "screen": True},
    "EARL without the screen": {"screen": False},
    "EARL with an untrained policy": {"policy": "untrained"},
    "full EARL": {},
}

Curve = dict[str, list[float]]
"""After each generation: `mean` and `best` fitness, and the `sweeps`, `trials` and CPU `seconds`
spent so far, generation 0 included."""


@dataclass(frozen=True)
class Size:
    seeds: int
    sweeps: int
    settings: dict[str, Any]


SIZES = {
    "quick": Size(2, 16, {"population": 4, "grid": 8, "screen_rounds": 2}),
    "full": Size(5, 84, {"population": 6, "grid": 10, "extent": 0.1}),
}


@dataclass(frozen=True)
class Comparison:
    size: Size
    curves: dict[str, list[Curve]]
    """For each method, a curve for each seed."""


def compare_methods(size: Size, folder: str | Path, workers: int | None = None) -> Comparison:
    """Finished runs and finished sweeps are kept in `folder`, and are not repeated."""
    folder = Path(folder).absolute()
    runs = {
        (name, seed): (
            Settings(seed=seed, **size.settings, **changes),
            size.sweeps,
            folder / "runs" / f"{name.lower().replace(' ', '-')}-{seed}.json",
        )
        for seed in range(size.seeds)
        for name, changes in METHODS.items()
    }
    plan = json.dumps([(settings.recipe(), sweeps) for settings, sweeps, _ in runs.values()])
    plan_file = folder / "plan.json"
    ours = plan_file.is_file() and plan_file.read_text("utf-8") == plan
    if not ours and any(not path.name.startswith(".") for path in folder.glob("*")):
        raise BuildError(f"{folder} holds something other than this comparison: choose another")

    with locked(folder), local_workers(workers, timeout=86400) as run:
        write_whole(plan_file, plan.encode())
        todo = [job for job in runs.values() if not job[2].exists()]
        for i, result in tqdm(run(_run, todo), "runs", len(runs), initial=len(runs) - len(todo)):
            if isinstance(result, Failure):
                raise BuildError(f"the run {todo[i][2].stem} keeps failing: {result.reason}")
        shutil.rmtree(folder / JOURNAL, ignore_errors=True)
    curves = {
        name: [json.loads(runs[name, seed][2].read_bytes()) for seed in range(size.seeds)]
        for name in METHODS
    }
    return Comparison(size, curves)


def _run(job: tuple[Settings, int, Path]) -> None:
    settings, budget, path = job
    judge, journal = Judge.of(settings), Journal(path.parents[1] / JOURNAL / path.stem)
    evaluator = Evaluator(judge, in_this_process, journal)
    optimiser = make_optimiser(settings, evaluator.predict)
    evolution = Evolution(optimiser, evaluator)
    curve: Curve = {key: [] for key in ("mean", "best", "sweeps", "trials", "seconds")}
    spent = dict.fromkeys(("sweeps", "trials", "seconds"), 0.0)
    # A search whose screen finds nothing promising sweeps nothing, and must end all the same.
    for _ in range(3 * budget // (2 * settings.population)):
        optimiser.children = min(settings.population, budget - int(spent["sweeps"]))
        if optimiser.children <= 0:
            break
        stats = evolution.advance()
        spent["sweeps"] += stats["sweeps"]
        spent["trials"] += stats["trials"]
        spent["seconds"] += sum(v for k, v in stats.items() if k.endswith("_seconds"))
        row = spent | {"mean": stats["mean_fitness"], "best": stats["best_fitness"]}
        for key, value in row.items():
            curve[key].append(value)
    write_whole(path, json.dumps(curve).encode())
