"""Reads settings from a preset, a TOML file and single values, or says plainly what is wrong."""

import difflib
import os
import tomllib
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from grasp_data.selection import Generations

from ..errors import BuildError
from .effect import in_effect
from .grippers import (
    PRESET_FORCE_RANGES,
    BoxHand,
    Hand,
    OwnHand,
    box_hand_values,
    fitted_to,
    is_urdf,
)
from .group import Composite, Group
from .planner import AGAINST_A_PLANNER

_PRESET_FOLDER = Path(__file__).with_name("presets")
PRESETS = {name: _PRESET_FOLDER / f"{name}.toml" for name in ("demo", "standard", "large")}
"""The TOML file of each preset, by its name."""
BUILDS = Path("data/builds")
"""The folder under which a build goes if it is given no `out`."""

Model = TypeVar("Model", bound=Composite)
GroupModel = TypeVar("GroupModel", bound=Group)


def merged_values(
    file: str | os.PathLike[str] | None, preset: str | None, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns a build's settings from all three sources, by flat name and not yet checked.

    Single `values` override the file, which overrides the preset. The default folder is named after
    the file, or else after the preset.
    """
    from_file = read_settings(Path(file)) if file else {}
    named = from_file.pop("preset", None)
    preset = preset or named
    if preset is not None and str(preset) not in PRESETS:
        raise BuildError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    name = Path(file).stem if file else preset or "default"
    base = read_settings(PRESETS[preset]) if preset else {}
    return {"out": str(BUILDS / name)} | base | from_file | given(values)


def build_in_effect(
    settings: Model,
    file: str | os.PathLike[str] | None,
    values: Mapping[str, Any],
    fitness: object = None,
) -> Model:
    """Returns a build's settings with those that have no effect set to their defaults.

    Such a setting is refused if the user's file or `values` have it. A preset's is only dropped.
    """
    asked = (read_settings(Path(file)) if file else {}) | given(values)
    defaults = AGAINST_A_PLANNER if asked.get("planner") else {}
    return in_effect("build", settings, asked, defaults, fitness=fitness)


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """Drops the values that are None, and makes the others what a settings file would hold."""
    return {key: _plain(value) for key, value in values.items() if value is not None}


def generations_of(words: Sequence[str | int]) -> Generations:
    """Reads the value of `--generations`, which is some numbers or the one word `all`."""
    try:
        return "all" if list(words) == ["all"] else [int(word) for word in words]
    except ValueError:
        typed = " ".join(map(str, words))
        raise BuildError(f"--generations takes numbers or all, not {typed}") from None


def _plain(value: Any) -> Any:
    """Turns a path into a string, and a tuple or a range into a list."""
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def validated(model: type[Model], values: dict[str, Any]) -> Model:
    """Makes a command's settings from values with flat names, or raises `BuildError`."""
    if "hand" in values:
        values = values | {"hand": _hand(values["hand"])}
    return _checked(model.of, model.flat_fields(), values)


def validated_group(group: type[GroupModel], values: dict[str, Any]) -> GroupModel:
    """Makes one group of settings from its values, or raises `BuildError`."""
    return _checked(group, group.model_fields, values)


def _checked(make: Callable[..., Any], known: Collection[str], values: dict[str, Any]) -> Any:
    """Calls `make` with the values, and raises one `BuildError` for all that is wrong with them."""
    unknown = [_unknown_setting_message(k, v, known) for k, v in values.items() if k not in known]
    if unknown:
        raise BuildError("; ".join(unknown))
    try:
        return make(**values)
    except ValidationError as error:
        problems = (_explain(problem, known) for problem in error.errors())
        raise BuildError("; ".join(dict.fromkeys(problems))) from None


def _hand(value: Any) -> OwnHand | str:
    """Returns a preset's name as it is, and reads any other gripper from its file or its table.

    A file is read here, once, so that the manifest and the workers get the gripper and not a path.
    """
    if isinstance(value, OwnHand) or str(value) in PRESET_FORCE_RANGES:
        return value
    if not isinstance(value, dict):
        if not Path(str(value)).expanduser().is_file():
            presets = ", ".join(PRESET_FORCE_RANGES)
            raise BuildError(f"hand must be {presets}, a URDF or a TOML file: no {value} exists")
        if is_urdf(value):
            value = box_hand_values(fitted_to(value))
        else:
            value = read_settings(Path(value).expanduser())
    value = value.get("hand", value)
    model = BoxHand if "finger_boxes" in value else Hand
    try:
        return _checked(model, model.model_fields, value)
    except BuildError as error:
        raise BuildError(f"hand (in metres and newtons): {error}") from None


def read_settings(path: Path) -> dict[str, Any]:
    """Reads a TOML file, or raises `BuildError`."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BuildError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise BuildError(f"{path} is not TOML in UTF-8: {error}") from None


def _explain(error: Mapping[str, Any], known: Collection[str]) -> str:
    """Puts one of pydantic's errors into words that name the setting by its flat name."""
    if error["type"] == "value_error":  # One of our own checks, which has its own message.
        return str(error["ctx"]["error"])
    key = next(name for name in reversed(error["loc"]) if name in known)
    if error["type"] == "missing":
        return f"{key} is missing"
    return f"{key} = {error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}"


def _unknown_setting_message(key: str, value: Any, known: Collection[str]) -> str:
    """Says that there is no such setting, and suggests the nearest name."""
    if isinstance(value, dict):
        return f"unknown table [{key}]: settings go at the top of the file, in no table"
    nearest = difflib.get_close_matches(key.lower(), [*known, "preset"], 1, 0.5)
    return f"unknown setting {key!r}" + (f": did you mean {nearest[0]!r}?" if nearest else "")
