"""The command `validate`."""

import argparse
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from hardgrasp.pipeline.config.effect import refuse_without_effect
from hardgrasp.pipeline.errors import BuildError, Regression, warn

from ..options import AddCommand, flag_of
from ..studies import OWN_OPTIONS, SHARED_OPTIONS, STUDIES
from .common import quiet_prefect


def add_commands(command: AddCommand) -> None:
    sub = command("validate", _validate, "Measure the optimiser against its baselines.")
    sub.add_argument("name", choices=STUDIES)
    sizes = dict.fromkeys(size for study in STUDIES.values() for size in study.sizes)
    sub.add_argument("--size", choices=sizes, default="full", help="(default: %(default)s)")
    for name, option in (SHARED_OPTIONS | OWN_OPTIONS).items():
        takers = [key for key, study in STUDIES.items() if name in study.own_options]
        only = f" Only for {' and '.join(takers)}." if takers else ""
        metavar = "PATH" if option.kind is str else "N"
        sub.add_argument(flag_of(name), metavar=metavar, help=option.help + only)


def _validate(args: argparse.Namespace) -> int:
    """Runs a study and prints its summary. The exit code is 1 if a measure has regressed."""
    given = _checked_parameters(args)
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


def _checked_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """Returns the values of the given flags, and refuses a wrong one before Prefect starts."""
    refuse_without_effect("validate", vars(args))
    given = {}
    for name, option in STUDIES[args.name].options().items():
        value = getattr(args, name)
        if value is None:
            continue
        try:
            given[name] = TypeAdapter(option.annotation).validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]["msg"].replace("Input", "it")
            raise BuildError(
                f"{args.name} cannot take {flag_of(name)} {value}: {problem}"
            ) from None
    return given
