"""The command `bench`."""

import argparse
from typing import Any

from hardgrasp.pipeline.config.bench import OUT, BenchSettings
from hardgrasp.pipeline.errors import warn
from hardgrasp.pipeline.wording import count, weight

from ..options import AddCommand, add_setting_flags, given_settings

ALONE = (
    "{planner} on {set}: success {success_over_plans}; dropped {dropped}, collides {collides}, "
    "no grasp {none}; solvable {solvable}"
)
"""The line that is printed for a planner on a set whose objects lay alone."""
WHERE_OFFERED = "; where it offered a grasp, success is {success_over_attempts}"
"""This ends that line if it is another figure, because the planner sometimes offered no grasp."""
IN_CLUTTER = (
    "{planner} on {set}: cleared {cleared}; success {success_over_attempts} "
    "over attempts, and {success_over_plans} if offering no grasp is a failure"
)
"""The line that is printed for a planner on scenes of clutter."""


def add_commands(command: AddCommand) -> None:
    sub = command("bench", _bench, "Run planners on objects, alone or in clutter.")
    sub.add_argument(
        "sets", nargs="+", metavar="SET", help="a build, a generation file, a mesh or a folder"
    )
    sub.add_argument(
        "--planner",
        action="append",
        required=True,
        metavar="P",
        help="scorer, antipodal, vgn, module:function, file.py:function or an address; repeatable",
    )
    sub.add_argument(
        "--planner-weights",
        action="append",
        metavar="FILE",
        help="for vgn first, and then for functions, in order",
    )
    sub.add_argument("--against", metavar="DIR", help="exit 1 if worse than this earlier result")
    add_setting_flags(sub, "bench", BenchSettings, out=OUT)


def _bench(args: argparse.Namespace) -> int:
    """Runs a benchmark and prints its findings. The exit code is 1 if a planner has regressed."""
    from hardgrasp.pipeline.bench import findings
    from hardgrasp.pipeline.bench.figures import changes, summary
    from hardgrasp.pipeline.bench.request import request
    from hardgrasp.pipeline.bench.running import run_bench

    values = given_settings(args, BenchSettings)
    done = run_bench(request(args.sets, args.planner, args.planner_weights, args.against, **values))
    masses = sorted(o.load().mass for o in done.bench.used)
    span = " to ".join(dict.fromkeys([weight(masses[0]), weight(masses[-1])]))
    scenes = f", in {count(done.bench.settings['scenes'], 'scene')}" if done.bench.rounds else ""
    print(f"{count(len(masses), 'object')} of {span}{scenes}")
    for row in summary(done.bench):
        print(IN_CLUTTER.format(**row) if done.bench.rounds else _line_alone(row))
    lines = [*findings.verdicts(done.bench), *findings.caveats(done.bench)]
    if done.baseline:
        compared = changes(done.bench, done.baseline)
        lines += [findings.baseline_line(change) for change in compared if not change.regressed]
    print(*lines, f"Report: {done.report}", sep="\n")
    for line in done.regressions:
        warn(line)
    return 1 if done.regressions else 0


def _line_alone(row: dict[str, Any]) -> str:
    """Writes one row of the summary of a benchmark whose objects lay alone."""
    differs = row["success_over_attempts"] != row["success_over_plans"]
    return (ALONE + WHERE_OFFERED if differs else ALONE).format(**row)
