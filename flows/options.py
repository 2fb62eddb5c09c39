"""Offers every setting as a command-line flag and as a flow parameter."""

import argparse
import inspect
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import Field

from pipeline.settings import Settings, SweepSettings

Function = TypeVar("Function", bound=Callable[..., Any])


def _kind(name: str, annotation: Any) -> Any:
    """A hand is given by its name or its file."""
    return str if name == "hand" else annotation


def add_setting_flags(parser: argparse.ArgumentParser, model: type[SweepSettings]) -> None:
    """A flag that is not given is None. Values are checked by the model, not here."""
    group = parser.add_argument_group("settings")
    for name, field in model.model_fields.items():
        kind = _kind(name, field.annotation)
        if isinstance(kind, UnionType):
            (kind,) = set(get_args(kind)) - {NoneType}
        options: dict[str, Any] = {
            "type": kind,
            "metavar": {int: "N", float: "X"}.get(kind, "TEXT"),
        }
        if kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif get_origin(kind) is Literal:
            options = {"choices": get_args(kind)}
        elif get_origin(kind) is list:
            choices = get_args(get_args(kind)[0])
            options = {"nargs": "+"} | ({"choices": choices} if choices else {"metavar": "PATH"})
        default = (
            "" if field.default in (None, []) or name == "out" else f" Default: {field.default}."
        )
        text = f"{field.description}{default}".replace("%", "%%")
        group.add_argument(f"--{name.replace('_', '-')}", help=text, **options)


def given_settings(args: argparse.Namespace, model: type[SweepSettings]) -> dict[str, Any]:
    return {k: v for k, v in vars(args).items() if k in model.model_fields and v is not None}


def with_setting_parameters(function: Function) -> Function:
    """Spell out a function's `**values` as one optional parameter for each setting.

    Prefect then lists them in its form, takes them as plain `-p name=value`, and refuses others.
    """
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    for name, field in Settings.model_fields.items():
        given = _kind(name, field.annotation)
        kind = Annotated[given | None, Field(description=field.description)]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        )
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function
