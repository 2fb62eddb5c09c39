"""The table, verdicts and plot of the comparison of methods."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from earl.space import Floats
from grasp_data.files import write_whole
from pipeline.adversarial import Comparison, Curve
from pipeline.inheritance import SHIPPED_POLICY
from pipeline.journal import load_arrays

PLOT = "adversarial.png"
BASELINE = "GA"
TARGETS = {"full EARL": 5.0, "EARL without the screen": 1.5}
"""How many times fewer sweeps than the GA each should need."""

_COSTS = {"sweeps": "sweeps", "trials": "PyBullet trials", "seconds": "CPU seconds"}
_COLOURS = ("#888888", "#000000", "#e69f00", "#009e73", "#56b4e9", "#d55e00")


def saving(curve: Curve, baseline: Curve, cost: str) -> float:
    """The baseline's cost of reaching its final mean fitness over this run's; 0 if it never does.

    The baseline is charged only up to its last improvement.
    """

    def spent(run: Curve) -> float:
        reached = np.flatnonzero(np.array(run["mean"]) <= baseline["mean"][-1])
        return float(run[cost][reached[0]]) if len(reached) else np.inf

    return spent(baseline) / spent(curve)


def write_summary(comparison: Comparison, folder: str | Path) -> Path:
    size, curves = comparison.size, comparison.curves
    savings = {
        (name, cost): [saving(*pair, cost) for pair in zip(runs, curves[BASELINE], strict=True)]
        for name, runs in curves.items()
        for cost in _COSTS
    }
    lines = [
        f"{size.settings['population']} objects, {size.sweeps} sweeps with generation 0 counted, "
        f"{size.seeds} seeds: median (least to most). A saving is how many times less a method "
        "spends than the GA on the same seed to reach the GA's final mean fitness; 0 is never.",
        "",
        "| method | final mean fitness | final best | CPU seconds | "
        + " | ".join(f"saving in {label}" for label in _COSTS.values())
        + " |",
        "|---" * 7 + "|",
    ]
    for name, runs in curves.items():
        finals = (("mean", 3), ("best", 3), ("seconds", 0))
        cells = [_spread([run[key][-1] for run in runs], digits) for key, digits in finals]
        cells += [_spread(savings[name, cost], 1) for cost in _COSTS]
        lines.append(f"| {name} | {' | '.join(cells)} |")
    lines.append("")
    for name, target in TARGETS.items():
        found = np.median(savings[name, "sweeps"])
        verdict = "met" if found >= target else "not met"
        lines.append(
            f"- {name}: {found:.1f} times fewer sweeps; the target of {target:g} is {verdict}."
        )
    training = load_arrays(SHIPPED_POLICY)
    lines.append(
        f"- Training the policy beforehand, once for all runs, took {training['predictions']:,} "
        f"predictions, no sweeps and {training['cpu_seconds']:.0f} CPU seconds, not counted above."
    )
    path = Path(folder).absolute() / "summary.md"
    _plot(comparison).savefig(path.with_name(PLOT), dpi=110)
    write_whole(path, "\n".join([*lines, ""]).encode())
    return path


def _spread(values: list[float], digits: int) -> str:
    least, median, most = (f"{v:.{digits}f}" for v in np.percentile(values, (0, 50, 100)))
    return f"{median} ({least} to {most})"


def _plot(comparison: Comparison) -> Figure:
    figure = Figure((11, 7.5), layout="constrained")
    grid = figure.subplots(2, 2, sharex="col", sharey="row")
    for row, key in zip(grid, ("mean", "best"), strict=True):
        for axes, cost in zip(row, ("sweeps", "seconds"), strict=True):
            for (name, runs), colour in zip(comparison.curves.items(), _COLOURS, strict=True):
                # Only where every seed has a value.
                first, last = max(r[cost][0] for r in runs), min(r[cost][-1] for r in runs)
                x: Floats = np.linspace(first, max(first, last), 200)
                values = [np.interp(x, run[cost], run[key]) for run in runs]
                least, median, most = np.percentile(values, (0, 50, 100), axis=0)
                axes.plot(x, median, color=colour, label=name)
                axes.fill_between(x, least, most, color=colour, alpha=0.12, linewidth=0)
            axes.set(xlabel=_COSTS[cost], ylabel=f"{key} fitness (lower is harder)", yscale="log")
            ticks = (0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 1)
            axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
            axes.minorticks_off()
            axes.grid(alpha=0.3)
            axes.label_outer()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
