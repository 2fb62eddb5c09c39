"""The commands `view`, `report` and `compare`."""

import argparse
from pathlib import Path

from grasp_data.remote import is_address
from hardgrasp.pipeline.errors import BuildError, needs_extra

from ..options import AddCommand


def add_commands(command: AddCommand) -> None:
    sub = command("view", _view, "Browse a set of objects or scenes, or a benchmark, in 3-D.")
    sub.add_argument("folder", type=Path, metavar="DIR")
    sub.add_argument(
        "--port", type=int, metavar="N", help="on 127.0.0.1 (default: 8080 or the next)"
    )
    sub.add_argument("--object", "--scene", metavar="NAME", help="open at this file name or id")
    sub.add_argument("--planner", metavar="P", help="open at this planner's picks")
    sub.add_argument(
        "--placement", "--attempt", type=int, metavar="N", help="open at this pick, from 0"
    )

    sub = command("report", _report, "Write the report of a set, benchmark or improvement again.")
    sub.add_argument("folder", metavar="DIR")

    sub = command("compare", _compare, "Set a lab's results against a printed kit's predictions.")
    sub.add_argument("table", type=Path, metavar="trials.csv", help="or the kit's folder")


def _view(args: argparse.Namespace) -> None:
    with needs_extra("viewer"):
        from hardgrasp.pipeline.viewer.app import view
        from hardgrasp.pipeline.viewer.catalogue import Wanted

    view(args.folder.expanduser(), args.port, Wanted(args.object, args.planner, args.placement))


def _report(args: argparse.Namespace) -> None:
    """Writes a folder's report again. It may hold a set, a benchmark or a run of `improve`."""
    from hardgrasp.pipeline.bench.report import rewrite_report
    from hardgrasp.pipeline.training.history import RECORD, RunHistory
    from hardgrasp.pipeline.training.report import write_report

    folder = Path(args.folder).expanduser()
    if not RECORD.path(folder).is_file():
        report = rewrite_report(args.folder if is_address(args.folder) else folder)
    elif (history := RunHistory.load(folder)).rounds:
        report = write_report(history)
    else:
        raise BuildError(f"the improvement in {folder} has no round yet: run its command again")
    print(f"Report: {report}")


def _compare(args: argparse.Namespace) -> None:
    from hardgrasp.pipeline.pages.kit.comparing import agreement, read_trials

    print(agreement(*read_trials(args.table / "trials.csv" if args.table.is_dir() else args.table)))
