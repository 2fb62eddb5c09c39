"""An improvement's report."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator, PercentFormatter

from ..pages.charts import Chart, chart_uri, new_axes
from ..pages.rendering import write_page
from ..pages.stage import FAILURE, SUCCESS
from ..wording import outcome_words, percent, percent_interval
from .history import RunHistory


def results_table(history: RunHistory) -> list[dict[str, Any]]:
    """Returns a row for each round, by the headings of its columns."""
    return [
        {
            "round": number,
            "trained from round": row.start if number else "",
            "success": percent_interval(row.success, *row.interval),
            **{outcome_words(k): percent(share) for k, share in row.shares.items() if k != "kept"},
            "hard objects": len(row.failures) or "",
            "failed picks of those": percent(float(np.mean(row.failures))) if row.failures else "",
            "CPU seconds": round(sum(row.seconds.values())),
        }
        for number, row in enumerate(history.rounds)
    ]


def write_report(history: RunHistory) -> Path:
    """Writes the page with the chart and the table of rounds, and returns its path."""
    axes = new_axes("Success by round, with 95% intervals")
    numbers = range(len(history.rounds))
    success = np.array([row.success for row in history.rounds])
    ends = np.transpose([row.interval for row in history.rounds])
    axes.errorbar(numbers, success, np.abs(ends - success), fmt="o-", color=SUCCESS)
    axes.plot(
        history.best, success[history.best], "*", color=FAILURE, ms=16, zorder=3, label="the best"
    )
    axes.set(xlabel="round", ylabel="picks that lift the object", ylim=(0, 1.02))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, loc="lower right")
    return write_page(
        "improve.html",
        history.folder,
        ledger=history,
        settings=history.settings,
        table=results_table(history),
        charts=[
            Chart("Success by round", chart_uri(axes), "The star marks the weights that are kept.")
        ],
    )
