"""Offers every setting as a command-line flag and as a flow parameter."""

import argparse
import inspect
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import Field

from hardgrasp.pipeline.config.group import Composite

AddCommand = Callable[[str, Any, str], argparse.ArgumentParser]
"""Adds a subcommand, given its name, its function and its help."""

Function = TypeVar("Function", bound=Callable[..., Any])


def _kind(name: str, annotation: Any) -> Any:
    """A hand is given by its name or its file."""
    return str if name == "hand" else annotation


def add_setting_flags(
    parser: argparse.ArgumentParser, model: type[Composite], out: str = "", **defaults: Any
) -> None:
    """A flag that is not given is None. Values are checked by the model, not here.

    `out` is the command's own default folder, if it has one, and `defaults` are others to show.
    """
    group = parser.add_argument_group("settings")
    for name, field in model.flat_fields().items():
        text, default = field.description, defaults.get(name, field.default)
        if name == "out" and out:
            text, default = "Where the results go.", out
        shown = "unset" if default is None or default == [] else default
        group.add_argument(
            f"--{name.replace('_', '-')}",
            help=f"{text} (default: {shown})".replace("%", "%%"),
            **_parsing(_kind(name, field.annotation)),
        )


def _parsing(annotation: Any) -> dict[str, Any]:
    """argparse's options for a setting of this type."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is list:
        return _parsing(members[0]) | {"nargs": "+"}
    if origin in (Union, UnionType):  # With None.
        return _parsing(members[0])
    if origin is Literal:
        return {"metavar": "{" + ",".join(members) + "}"}
    if annotation is bool:
        return {"action": argparse.BooleanOptionalAction}
    return {"type": annotation, "metavar": annotation.__name__.upper()}


def given_settings(args: argparse.Namespace, model: type[Composite]) -> dict[str, Any]:
    return {k: v for k, v in vars(args).items() if k in model.flat_fields() and v is not None}


def with_parameters_of(model: type[Composite]) -> Callable[[Function], Function]:
    """Spell out a function's `**values` as one optional parameter for each setting.

    Prefect then lists them in its form, takes them as plain `-p name=value`, and refuses others.
    """

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        for name, field in model.flat_fields().items():
            given = _kind(name, field.annotation)
            kind = Annotated[given | None, Field(description=field.description)]  # type: ignore[valid-type]
            parameters.append(
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind
                )
            )
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__annotations__ = {
            parameter.name: parameter.annotation for parameter in parameters
        }
        return function

    return spell_out
