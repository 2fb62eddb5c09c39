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
from .grippers import FORCES, BoxHand, Hand, OwnHand, fitted_to, is_urdf, values_of
from .group import Composite, Group
from .planner import AGAINST_A_PLANNER

_FOLDER = Path(__file__).with_name("presets")
PRESETS = {name: _FOLDER / f"{name}.toml" for name in ("demo", "standard", "large")}
BUILDS = Path("data/builds")

Model = TypeVar("Model", bound=Composite)
One = TypeVar("One", bound=Group)


def merged_values(
    file: str | os.PathLike[str] | None, preset: str | None, values: Mapping[str, Any]
) -> dict[str, Any]:
    """Single `values` override the file, which overrides the preset."""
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
    """Refuse what a build's file or single `values` ask for in vain. A preset is never at fault."""
    asked = (read_settings(Path(file)) if file else {}) | given(values)
    defaults = AGAINST_A_PLANNER if asked.get("planner") else {}
    return in_effect("build", settings, asked, defaults, fitness=fitness)


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """None means not given. Paths and tuples become what a settings file would hold."""
    return {key: _plain(value) for key, value in values.items() if value is not None}


def generations_of(words: Sequence[str | int]) -> Generations:
    """Read a list of generations, which is of numbers or is the one word `all`."""
    try:
        return "all" if list(words) == ["all"] else [int(word) for word in words]
    except ValueError:
        typed = " ".join(map(str, words))
        raise BuildError(f"--generations takes numbers or all, not {typed}") from None


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def validated(model: type[Model], values: dict[str, Any]) -> Model:
    """`values` have flat names."""
    if "hand" in values:
        values = values | {"hand": _hand(values["hand"])}
    return _checked(model.of, model.flat_fields(), values)


def validated_group(group: type[One], values: dict[str, Any]) -> One:
    return _checked(group, group.model_fields, values)


def _checked(make: Callable[..., Any], known: Collection[str], values: dict[str, Any]) -> Any:
    if unknown := [unknown_setting(k, v, known) for k, v in values.items() if k not in known]:
        raise BuildError("; ".join(unknown))
    try:
        return make(**values)
    except ValidationError as error:
        problems = (_explain(problem, known) for problem in error.errors())
        raise BuildError("; ".join(dict.fromkeys(problems))) from None


def _hand(value: Any) -> OwnHand | str:
    """A file is read here, so that a build's record and its workers have the hand itself."""
    if isinstance(value, OwnHand) or str(value) in FORCES:
        return value
    if not isinstance(value, dict):
        if not Path(str(value)).expanduser().is_file():
            raise BuildError(f"hand must be {', '.join(FORCES)}, a URDF or a TOML file: no {value}")
        if is_urdf(value):
            value = values_of(fitted_to(value))
        else:
            value = read_settings(Path(value).expanduser())
    value = value.get("hand", value)
    model = BoxHand if "finger_boxes" in value else Hand
    try:
        return _checked(model, model.model_fields, value)
    except BuildError as error:
        raise BuildError(f"hand (in metres and newtons): {error}") from None


def read_settings(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BuildError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise BuildError(f"{path} is not TOML in UTF-8: {error}") from None


def _explain(error: Mapping[str, Any], known: Collection[str]) -> str:
    if error["type"] == "value_error":  # Of a whole group.
        return str(error["ctx"]["error"])
    key = next(name for name in reversed(error["loc"]) if name in known)
    if error["type"] == "missing":
        return f"{key} is missing"
    return f"{key} = {error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}"


def unknown_setting(key: str, value: Any, known: Collection[str]) -> str:
    if isinstance(value, dict):
        return f"unknown table [{key}]: settings go at the top of the file, in no table"
    nearest = difflib.get_close_matches(key.lower(), [*known, "preset"], 1, 0.5)
    return f"unknown setting {key!r}" + (f": did you mean {nearest[0]!r}?" if nearest else "")
