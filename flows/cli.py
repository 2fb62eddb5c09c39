"""The `hardgrasp` command."""

import argparse
import atexit
import difflib
import gc
import sys
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, NoReturn

from grasp_data import DataError
from hardgrasp.pipeline.errors import BuildError, explain

from .commands import bench, build, data, label, pages, plan, scenes, serve, train, validate
from .options import flag_of


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command. An error that is the user's to mend becomes one line and an exit code."""
    atexit.register(gc.freeze)  # Python would spend half a second on garbage as it exits.
    try:
        return run(argv)
    except (BuildError, DataError, OSError) as error:
        print(f"hardgrasp: {explain(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("hardgrasp: interrupted; the same command resumes", file=sys.stderr)
        return 130


def run(argv: Sequence[str] | None) -> int:
    """Runs a command, and returns its exit code or raises its error."""
    args, unknown = parser().parse_known_args(argv)
    if unknown:
        flags = [flag_of(name) for name in vars(args)]
        nearest = difflib.get_close_matches(unknown[0], flags, 1)
        hint = f": did you mean {nearest[0]}?" if nearest else ""
        raise BuildError(f"unknown argument {unknown[0]}{hint}")
    return int(args.run(args) or 0)


class _Parser(argparse.ArgumentParser):
    """A parser that raises an error where argparse would print its usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise BuildError(f"{message} (see {self.prog} --help)")


@cache
def parser() -> argparse.ArgumentParser:
    """Returns the parser of all the commands. It sets `run` to the chosen one's function."""
    whole = _Parser("hardgrasp", description="Evolve and label objects that are hard to grasp.")
    whole.add_argument("--version", action="version", version=f"%(prog)s {version('hardgrasp')}")
    commands = whole.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, text: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text, allow_abbrev=False)
        sub.set_defaults(run=run)
        return sub

    for module in (build, label, bench, scenes, train, plan, data, pages, serve, validate):
        module.add_commands(command)
    return whole
