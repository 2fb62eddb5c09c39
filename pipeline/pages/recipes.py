"""Writes the commands that make a set again, with the text of any file that they need."""

import csv
import io
import shlex
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import tomli_w

from grasp_data import Generation
from grasp_data.manifest import Manifest

NOT_FLAGS = {"method", "sources", "sets", "inputs", "planner_hash"}
"""The keys of a manifest's settings that are not flags of a command."""


def recipe_of(manifest: Manifest, last: Generation, out: str) -> str:
    """Returns a shell script that makes the set up to its generation `last`, in folder `out`."""
    settings = {k: v for k, v in manifest.settings.items() if v is not None}
    method = settings["method"]
    if method == "label":
        return _label_commands(manifest, last, settings, out)
    if method == "benchmark":
        return f"python -m scripts.make_benchmark --vgn vgn_conv.pth --out {out}  # In a checkout."
    if method == "merge" or last.scene_count:
        return _command(method, settings.get("sources") or settings.get("sets", ()), settings, out)
    weights = "  # And its --planner-weights." if settings.pop("planner_hash", None) else ""
    text = tomli_w.dumps({"generations": last.index} | settings)
    command = f"hardgrasp build remake.toml --no-prefect --out {out}{weights}"
    return f"{_write_command('remake.toml', text)}\n{command}"


def _label_commands(
    manifest: Manifest, last: Generation, settings: dict[str, Any], out: str
) -> str:
    """Writes a `label` command for each run of files that were read with the same flags."""
    files = manifest.generations[0].stats.get("files") if manifest.generations else None
    if not isinstance(files, list):  # An older set, or a lone file, knows only its meshes' names.
        names = [Path(name).name for name in last.read("sources/file")]
        command = _command("label", names, settings, out)
        return f"{command}  # And the --units, --scale and --align that it had."
    lines = []
    for flags, run in groupby(files, lambda file: file["flags"]):
        alike = list(run)
        table = {}
        if rows := [{"file": file["name"]} | file["row"] for file in alike if file["row"]]:
            table = {"parts_table": "remake.csv"}
            lines.append(_write_command("remake.csv", _csv(rows)))
        names = [file["name"] for file in alike]
        lines.append(_command("label", names, settings | flags | table, out))
    return "\n".join(lines)


def _command(name: str, inputs: Sequence[str], settings: Mapping[str, Any], out: str) -> str:
    """Writes a command line. A setting that is a table, such as a gripper, goes first to a file."""
    words = [shlex.quote(f"./{path}" if path.startswith("-") else path) for path in inputs]
    files = []
    for key, value in settings.items():
        flag = key.replace("_", "-")
        if key in NOT_FLAGS or value == []:
            continue
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        elif isinstance(value, dict):
            files.append(_write_command(f"remake-{flag}.toml", tomli_w.dumps(value)))
            words.append(f"--{flag} remake-{flag}.toml")
        else:
            values = value if isinstance(value, list) else [value]
            words.append(shlex.join([f"--{flag}", *map(str, values)]))
    return "\n".join([*files, " \\\n    ".join([f"hardgrasp {name}", *words, f"--out {out}"])])


def _csv(rows: Sequence[Mapping[str, Any]]) -> str:
    columns = list({key: None for row in rows for key in row})
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _write_command(name: str, text: str) -> str:
    """Returns the shell command that writes this text to a file."""
    return f"printf %s {shlex.quote(text)} > {name}"
