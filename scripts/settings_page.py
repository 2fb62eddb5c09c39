"""Writes docs/reference/settings.md from the settings' own types, limits and docstrings."""

import json
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from hardgrasp.pipeline.config.bench import BenchSettings
from hardgrasp.pipeline.config.conditions import RULES, Only
from hardgrasp.pipeline.config.effect import offered_fields
from hardgrasp.pipeline.config.group import Composite
from hardgrasp.pipeline.config.improve import ImproveSettings
from hardgrasp.pipeline.config.label import JudgeSettings, LabelSettings
from hardgrasp.pipeline.config.scenes import ScenesSettings
from hardgrasp.pipeline.config.settings import Settings
from hardgrasp.pipeline.config.sources import PRESETS, read_settings
from hardgrasp.pipeline.config.train import TrainSettings

PAGE = Path(__file__).parents[1] / "docs/reference/settings.md"
COMMANDS: dict[str, type[Composite]] = {
    "build": Settings,
    "label": LabelSettings,
    "judge": JudgeSettings,
    "bench": BenchSettings,
    "scenes": ScenesSettings,
    "train": TrainSettings,
    "improve": ImproveSettings,
}
BOUNDS = {"ge": "from", "gt": "over", "le": "to", "lt": "to under"}
"""The words for each of pydantic's limits on a number."""
HEAD = """\
<!-- Written by `python -m scripts.settings_page`. -->
# Settings

A setting has one name everywhere: `min_stable = 12` in a TOML file, `--min-stable 12` as a flag,
`min_stable=12` in Python and `-p min_stable=12` for a deployment. Flags override the file, which
overrides its `preset`; `data/` has examples. Relative paths start from the working folder. Units
are metres, kilograms and newtons. `--help` shows where a command has another default.
A setting that [would have no effect](#when-a-setting-has-an-effect) is refused.
"""
CONDITIONS = """
## When a setting has an effect

If the condition does not hold, any value but the default is refused, and a preset's is dropped.

| in | these settings | have an effect only if |
|---|---|---|"""


def page() -> str:
    """Returns the page's Markdown. Settings that the same commands take share a section."""
    lines = [HEAD, "| preset of `build` | sets |", "|---|---|"]
    for name, path in PRESETS.items():
        values = ", ".join(f"{key} = {value}" for key, value in read_settings(path).items())
        lines.append(f"| `{name}` | {values} |")
    sections: dict[tuple[str, ...], dict[str, FieldInfo]] = {}
    offered = {command: offered_fields(command, model) for command, model in COMMANDS.items()}
    for own in offered.values():
        for name, field in own.items():
            # Two commands may mean different things by one name.
            meanings = {c: offered[c][name].description for c in COMMANDS if name in offered[c]}
            takers = tuple(c for c, meaning in meanings.items() if meaning == field.description)
            sections.setdefault(takers, {}).setdefault(name, field)
    for takers, fields in sections.items():
        lines += [
            f"\n## Settings for {_listed(takers)}\n",
            "| setting | default | allowed | meaning |",
        ]
        lines += ["|---|---|---|---|", *(_row(name, field) for name, field in fields.items())]
    return "\n".join([*lines, CONDITIONS, *_conditions()]) + "\n"


def _listed(commands: tuple[str, ...]) -> str:
    """Lists commands as a sentence does, with "and" before the last."""
    *others, last = (f"`{command}`" for command in commands)
    return f"{', '.join(others)} and {last}" if others else last


def _conditions() -> list[str]:
    """Returns a row for each rule, with all the commands that have it."""
    commands: dict[tuple[str, str], list[str]] = {}
    for command, rules in RULES.items():
        for rule in rules:
            if isinstance(rule, Only):
                commands.setdefault((rule.names, rule.condition), []).append(command)
    return [
        f"| {', '.join(takers)} | {', '.join(f'`{n}`' for n in names.split())} | {condition} |"
        for (names, condition), takers in commands.items()
    ]


def _row(name: str, field: FieldInfo) -> str:
    """Returns a setting's row of the table: its name, default, allowed values and meaning."""
    default = "unset" if field.default in (None, []) else f"`{json.dumps(field.default)}`"
    bounds = [
        f"{word} {getattr(rule, key):,}"
        for rule in field.metadata
        for key, word in BOUNDS.items()
        if hasattr(rule, key)
    ]
    allowed = ", ".join(_choices(field.annotation)) or " ".join(bounds)
    return f"| `{name}` | {default} | {allowed} | {' '.join(str(field.description).split())} |"


def _choices(annotation: Any) -> list[str]:
    """Returns the values of every `Literal` within a type, written as code."""
    if get_origin(annotation) is Literal:
        return [f"`{choice}`" for choice in get_args(annotation)]
    return [choice for member in get_args(annotation) for choice in _choices(member)]


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
