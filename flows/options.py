"""Offers every setting as a command-line flag and as a flow parameter."""

import argparse
import inspect
from collections.abc import Callable
from inspect import Parameter
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import Field
from pydantic.fields import FieldInfo

from hardgrasp.pipeline.config.effect import conditions_of, offered_fields
from hardgrasp.pipeline.config.group import Composite

AddCommand = Callable[[str, Any, str], argparse.ArgumentParser]
"""Adds a subcommand, given its name, its function and its help."""

Function = TypeVar("Function", bound=Callable[..., Any])


def flag_of(name: str) -> str:
    """Returns the command-line flag of the setting with this name."""
    return f"--{name.replace('_', '-')}"


def _given_type(name: str, field: FieldInfo) -> Any:
    """Returns the type in which a user gives a setting. A hand is given by its name or its file."""
    return str if name == "hand" else field.annotation


def add_setting_flags(
    parser: argparse.ArgumentParser, command: str, model: type[Composite], **defaults: Any
) -> None:
    """Adds a flag for each setting. One that is not given is None. The model checks the values.

    `defaults` are the command's own, to show in its help. A setting for which the command has no
    use is left out of the help, but is still parsed, so that its refusal can give the reason.
    """
    group = parser.add_argument_group("settings")
    offered = offered_fields(command, model)
    for name, field in model.flat_fields().items():
        if name == "out" and name not in offered:
            continue  # The command has a flag of its own by that name.
        text = _description(command, name, field)
        if name == "out" and name in defaults:
            text = "Where the results go."
        default = defaults.get(name, field.default)
        text += f" (default: {'unset' if default is None or default == [] else default})"
        group.add_argument(
            flag_of(name),
            help=text.replace("%", "%%") if name in offered else argparse.SUPPRESS,
            **_parsing(_given_type(name, field)),
        )


def _description(command: str, name: str, field: FieldInfo) -> str:
    """Returns a setting's help, with the conditions under which it has an effect."""
    conditions = ", and ".join(conditions_of(command, name))
    return f"{field.description} Only if {conditions}." if conditions else str(field.description)


def _parsing(annotation: Any) -> dict[str, Any]:
    """Returns the options of argparse for a setting of this type."""
    origin = get_origin(annotation)
    members = get_args(annotation)
    if origin is list:
        return _parsing(members[0]) | {"nargs": "+"}
    if origin in (Union, UnionType):  # The only union is that with None.
        return _parsing(members[0])
    if origin is Literal:
        return {"metavar": "{" + ",".join(members) + "}"}
    if annotation is bool:
        return {"action": argparse.BooleanOptionalAction}
    return {"type": annotation, "metavar": annotation.__name__.upper()}


def given_settings(args: argparse.Namespace, model: type[Composite]) -> dict[str, Any]:
    """Returns the settings whose flags the user has given."""
    return {k: v for k, v in vars(args).items() if k in model.flat_fields() and v is not None}


def with_parameters_of(command: str, model: type[Composite]) -> Callable[[Function], Function]:
    """Spells out a function's `**values` as one optional parameter for each setting.

    Prefect then lists them in its form, takes them as plain `-p name=value`, and refuses others.
    """

    def spell_out(function: Function) -> Function:
        own = inspect.signature(function).parameters.values()
        parameters = [parameter for parameter in own if parameter.kind is not Parameter.VAR_KEYWORD]
        for name, field in offered_fields(command, model).items():
            text = _description(command, name, field)
            kind = Annotated[_given_type(name, field) | None, Field(description=text)]  # type: ignore[valid-type]
            parameters.append(
                Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            )
        set_parameters(function, parameters)
        return function

    return spell_out


def set_parameters(function: Callable[..., Any], parameters: list[Parameter]) -> None:
    """Makes a function that takes any keywords appear to Prefect to take just these parameters."""
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
