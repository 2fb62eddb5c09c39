"""Offers every setting as a command-line flag and as a flow parameter."""

import argparse
import inspect
from collections.abc import Callable
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo

from hardgrasp.pipeline.config.effect import conditions_of, offered_fields
from hardgrasp.pipeline.config.group import Composite

AddCommand = Callable[[str, Any, str], argparse.ArgumentParser]
"""Adds a subcommand, given its name, its function and its help."""

Function = TypeVar("Function", bound=Callable[..., Any])


def _kind(name: str, annotation: Any) -> Any:
    """A hand is given by its name or its file."""
    return str if name == "hand" else annotation


def add_setting_flags(
    parser: argparse.ArgumentParser, command: str, model: type[Composite], **defaults: Any
) -> None:
    """Add a flag for each setting. One that is not given is None, and the model checks the values.

    `defaults` are the command's own, to show in its help. A setting for which the command has no
    use is left out of the help, but is still parsed, so that its refusal can give the reason.
    """
    group, offered = parser.add_argument_group("settings"), offered_fields(command, model)
    for name, field in model.flat_fields().items():
        if name == "out" and name not in offered:
            continue  # The command has a flag of its own by that name.
        text = _description(command, name, field)
        if name == "out" and name in defaults:
            text = "Where the results go."
        default = defaults.get(name, field.default)
        text += f" (default: {'unset' if default is None or default == [] else default})"
        group.add_argument(
            f"--{name.replace('_', '-')}",
            help=text.replace("%", "%%") if name in offered else argparse.SUPPRESS,
            **_parsing(_kind(name, field.annotation)),
        )


def _description(command: str, name: str, field: FieldInfo) -> str:
    conditions = ", and ".join(conditions_of(command, name))
    return f"{field.description} Only if {conditions}." if conditions else str(field.description)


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


def with_parameters_of(command: str, model: type[Composite]) -> Callable[[Function], Function]:
    """Spell out a function's `**values` as one optional parameter for each setting.

    Prefect then lists them in its form, takes them as plain `-p name=value`, and refuses others.
    """

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        for name, field in offered_fields(command, model).items():
            given, text = _kind(name, field.annotation), _description(command, name, field)
            kind = Annotated[given | None, Field(description=text)]  # type: ignore[valid-type]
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
