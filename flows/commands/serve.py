"""The commands `serve` and `write-server`."""

import argparse
from importlib.resources import files
from pathlib import Path
from typing import Any

from hardgrasp.pipeline.config.effect import offered_fields, refuse_without_effect
from hardgrasp.pipeline.config.improve import ImproveSettings
from hardgrasp.pipeline.config.sources import BUILDS, PRESETS, build_in_effect, given, read_settings
from hardgrasp.pipeline.errors import BuildError
from hardgrasp.pipeline.runtime.imports import quick_imports

from ..options import AddCommand
from ..passwords import with_password, with_password_set_aside

DEFAULTS = {"port": 4200, "improve_cron": "0 22 * * *"}
"""The defaults of the flags that have an effect only under some condition."""


def add_commands(command: AddCommand) -> None:
    sub = command("serve", _serve, "Serve the Prefect deployments and the nightly schedule.")
    sub.add_argument(
        "--port",
        type=int,
        default=DEFAULTS["port"],
        help="the server's port, if no server is configured",
    )
    sub.add_argument("--cron", default="0 2 * * *", help="when to build (default: %(default)s)")
    sub.add_argument(
        "--timezone", default="UTC", help="the schedules' time zone (default: %(default)s)"
    )
    sub.add_argument(
        "--validate-cron", metavar="CRON", help="also run the quick validation studies"
    )
    sub.add_argument(
        "--nightly",
        choices=("fresh", "harden"),
        default="fresh",
        help="start each night from new objects (the default), or from the latest build's",
    )
    sub.add_argument("--nightly-preset", choices=PRESETS, help="default: standard, if no file")
    sub.add_argument("--nightly-settings", type=Path, metavar="SETTINGS.toml")
    sub.add_argument("--nightly-out", type=Path, metavar="DIR", default=BUILDS / "nightly")
    sub.add_argument("--nightly-publish", metavar="ADDRESS", help="copy each set to s3://... etc.")
    sub.add_argument("--nightly-keep", type=int, metavar="N", help="delete older local sets")
    sub.add_argument(
        "--improve-settings",
        type=Path,
        metavar="FILE",
        help="TOML; adds a round of improve a night",
    )
    sub.add_argument(
        "--improve-cron", default=DEFAULTS["improve_cron"], help="default: %(default)s"
    )

    sub = command("write-server", _write_server, "Write the file that serves a planner over HTTP.")
    sub.add_argument("file", nargs="?", type=Path, default=Path("serve_planner.py"), metavar="FILE")


def _serve(args: argparse.Namespace) -> None:
    """Checks every scheduled run's settings now, and not in the night, and then serves."""
    with quick_imports():
        from prefect.settings import get_current_settings

        from ..schedules import Schedules, checked_cron
        from ..serving import serve_deployments

    flags = vars(args) | {"api_url": get_current_settings().api.url}
    refuse_without_effect("serve", flags, DEFAULTS)
    schedules = Schedules(checked_cron(args.cron, args.timezone), _nightly_parameters(args))
    if args.validate_cron:
        quick = {"size": "quick"}
        schedules.validation.append(checked_cron(args.validate_cron, args.timezone, quick))
    if args.improve_settings:
        parameters = _improvement_parameters(args.improve_settings)
        schedules.improvement.append(checked_cron(args.improve_cron, args.timezone, parameters))
    serve_deployments(args.port, schedules)


def _nightly_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """Checks the flags of the nightly build, and returns them as parameters of its flow."""
    from hardgrasp.pipeline.search.preflight import load_settings
    from hardgrasp.pipeline.search.series import check_options

    file = args.nightly_settings
    preset = args.nightly_preset or (None if file else "standard")
    build_in_effect(load_settings(file, preset), file, {})
    publish = args.nightly_publish and with_password_set_aside(args.nightly_publish)
    check_options(args.nightly, publish and with_password(publish), args.nightly_keep)
    optional = {
        "publish": publish,
        "keep": args.nightly_keep,
        "settings_file": file and str(file.absolute()),
    }
    out = str(args.nightly_out.absolute())
    return {"series": args.nightly, "preset": preset, "out": out} | given(optional)


def _improvement_parameters(file: Path) -> dict[str, Any]:
    """Checks a file of `improve`'s settings, and returns the parameters that add its rounds."""
    from hardgrasp.pipeline.training.improve import request

    values: dict[str, Any] = {"rounds": 1} | read_settings(file) | {"add": True}
    request(**values)
    offered = offered_fields("improve", ImproveSettings)  # A deployment takes no others.
    return {name: value for name, value in values.items() if name in offered}


def _write_server(args: argparse.Namespace) -> None:
    """Copies out the stand-alone planner server. It never overwrites a file that differs."""
    source = (files("hardgrasp.pipeline.planners") / "serve.py").read_bytes()
    if args.file.exists() and args.file.read_bytes() != source:
        raise BuildError(f"{args.file} exists: delete it, or choose a new file")
    args.file.write_bytes(source)
    print(f"In your planner's environment: python {args.file} my_planner.py:plan")
