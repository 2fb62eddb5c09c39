"""`validate`."""

import argparse
from pathlib import Path

from hardgrasp.pipeline.config.effect import refuse_without_effect
from hardgrasp.pipeline.errors import BuildError, Regression, warn
from hardgrasp.pipeline.search.preflight import load_settings
from hardgrasp.pipeline.studies import MOST_ROLLOUTS, NAMES

from ..options import AddCommand
from .common import quiet_prefect

SIZES = "quick", "short", "full", "long", "voxels"
OPTIONS = (
    *("size", "out", "workers", "against", "rollouts", "cpu_minutes", "seeds"),
    *("set", "outside", "control"),
)
"""The flags that are handed on to a study's flow."""
STUDY_OF_SIZE = {"long": "neuroevolution", "short": "finding", "voxels": "finding"}
"""The sizes that only one study has."""


def add_commands(command: AddCommand) -> None:
    sub = command("validate", _validate, "Measure the optimiser against its baselines.")
    sub.add_argument("name", choices=NAMES)
    sub.add_argument("--size", choices=SIZES, default="full")
    sub.add_argument("--out", metavar="DIR")
    sub.add_argument(
        "--against", metavar="results.json", help="exit 1 if worse than this earlier run"
    )
    sub.add_argument("--rollouts", type=int, metavar="N", help="episodes to average for a fitness")
    sub.add_argument(
        "--cpu-minutes", type=float, metavar="N", help="for each search of a comparison"
    )
    sub.add_argument("--seeds", type=int, metavar="N", help="of each arm of a comparison")
    sub.add_argument("--outside", metavar="DIR", help="meshes in metres, to test teaching on")
    sub.add_argument("--control", metavar="DIR", help="other meshes in metres, to teach with")
    sub.add_argument("--set", metavar="DIR", help="a large set to teach with, or else one is built")
    sub.add_argument("--workers", type=int, metavar="N")


def _validate(args: argparse.Namespace) -> int:
    given = {key: value for key in OPTIONS if (value := getattr(args, key)) is not None}
    load_settings(workers=args.workers)
    refuse_without_effect("validate", vars(args))
    if (study := STUDY_OF_SIZE.get(args.size, args.name)) != args.name:
        raise BuildError(f"--size {args.size} is for {study} only")
    for key, most in {"rollouts": MOST_ROLLOUTS, "cpu_minutes": 1440, "seeds": 100}.items():
        if not 0 < given.get(key, most) <= most:
            raise BuildError(f"--{key.replace('_', '-')} must be above 0, and at most {most}")
    quiet_prefect()
    from ..refusal import run_flow
    from ..validation import FLOWS

    try:
        summary = run_flow(FLOWS[args.name], **given)
    except Regression as regression:
        warn(str(regression))
        return 1
    print(f"{Path(summary).read_text('utf-8')}\nResults: {summary}")
    return 0
