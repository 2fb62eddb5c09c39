"""Makes `Settings` from a preset, a TOML file and single values, or says plainly what is wrong."""

import difflib
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pipeline.errors import BuildError
from pipeline.settings import Settings

PRESETS = {path.stem: path for path in sorted(Path(__file__).with_name("presets").glob("*.toml"))}
BUILDS = Path("data/builds")


def load_settings(
    file: str | Path | None = None, preset: str | None = None, **values: Any
) -> Settings:
    """Single `values` override the file, which overrides the preset. None means not given."""
    from_file = _read(Path(file)) if file else {}
    named = from_file.pop("preset", None)
    preset = preset or named
    if preset is not None and str(preset) not in PRESETS:
        raise BuildError(f"there is no preset {preset!r}; choose from {', '.join(PRESETS)}")
    name = Path(file).stem if file else preset or "default"
    merged = {"out": str(BUILDS / name)} | (_read(PRESETS[preset]) if preset else {}) | from_file
    merged |= {key: value for key, value in values.items() if value is not None}
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        raise BuildError("; ".join(map(_explain, error.errors()))) from None


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise BuildError(f"cannot read the settings file {path}: {error.strerror}") from None
    except ValueError as error:
        raise BuildError(f"{path} is not TOML in UTF-8: {error}") from None


def _explain(error: Mapping[str, Any]) -> str:
    if not error["loc"]:
        return str(error["ctx"]["error"])
    key = str(error["loc"][0])
    if error["type"] != "extra_forbidden":
        return f"{key} = {error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}"
    if isinstance(error["input"], dict):
        return f"unknown table [{key}]: settings go at the top of the file, in no table"
    nearest = difflib.get_close_matches(key.lower(), [*Settings.model_fields, "preset"], 1, 0.5)
    return f"unknown setting {key!r}" + (f": did you mean {nearest[0]!r}?" if nearest else "")
