"""Runs the shell commands of a page in this process, at the size of a tiny build."""

import re
import runpy
import shlex
import subprocess
import sys
import warnings
from pathlib import Path
from unittest.mock import patch

from hardgrasp.flows.cli import run
from hardgrasp.pipeline.errors import BuildError
from tests.support import TINY

ROOT = Path(__file__).parents[1]
SMALL_BUILD = {k: v for k, v in TINY.items() if k != "mass"} | {"generations": 0, "placements": 1}
SMALL_LABEL = {"grid": 6, "grasps": 8, "workers": 1}
SMALL = {
    "build": SMALL_BUILD,
    "label": SMALL_LABEL,
    "bench": {"grid": 6, "workers": 1, "placements": 1},
    "improve": {
        **{key: SMALL_BUILD[key] for key in ("grid", "extent", "placements")},
        **{"rounds": 1, "easy_rounds": 0, "population": 2, "cpu_minutes": 0.001, "method": "ga"},
        **{"scenes": 2, "labels": 64, "trials": 1, "steps": 2, "validation_objects": 2},
    },
    "scenes": SMALL_LABEL | {"scenes": 1, "per_scene": 2},
    "train": {"steps": 3},
    "train-policy": {"updates": 1},
}
"""Flags added to each subcommand. The last value of a flag is the one that counts."""
SMALL_BENCHMARKS = {"benchmarks.exported_grasps": ("--likely=1", "--unlikely=1")}

NOT_RUN = {
    ".": "it changes only the shell",
    "export": "it changes only the shell",
    "prefect": "test_prefect.py runs these against a server",
    "dask": "test_workers.py runs these as a cluster",
    "pip": "test_install.py installs without a network",
    "conda": "it needs a network",
    "docker": "it needs an engine",
}


def commands_of(text):
    """The words of each command in the `sh` blocks of some Markdown."""
    blocks = re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def shrunk(command, small):
    """Call it with those of the `small` settings that have an effect on this very example.

    Any that it refuses for having none are left out, so only the page's own can still be refused.
    """
    try:
        return command(**small)
    except BuildError as error:
        if not (unused := small.keys() & re.findall(r"(\w+) has no effect", str(error))):
            raise
    return shrunk(command, {name: value for name, value in small.items() if name not in unused})


def _main(words, values):
    return run([*words, *(f"--{k.replace('_', '-')}={v}" for k, v in values.items())])


def run_module(module, arguments):
    """Runs it as `python -m` would, and returns its exit code."""
    with patch.object(sys, "argv", [module, *arguments]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* found in sys.modules")  # Another test imported it.
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as stop:
            return stop.code
    return 0


def run_command(words):
    """Fails if the command does, or if its program is not known here."""
    match words:
        case ["hardgrasp", name, *rest]:
            small = SMALL.get(name, {})
            small = (
                small | {"objects": 3, "population": 2, "method": "ga"}
                if "large" in rest
                else small
            )
            rest += ["--no-prefect"] * (name == "build")
            try:
                code = shrunk(lambda **values: _main([name, *rest], values), small)
            except BuildError as error:
                code = str(error)
            except SystemExit as stop:  # --help and --version.
                code = stop.code
        case ["make", *targets]:
            code = subprocess.run(["make", "--dry-run", *targets], cwd=ROOT).returncode
        case ["python", "-m", module, *rest]:
            code = run_module(module, [*rest, *SMALL_BENCHMARKS.get(module, ())])
        case [program, *_]:
            code = int(program not in NOT_RUN)
    assert code == 0, shlex.join(words)
