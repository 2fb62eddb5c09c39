"""Refuses a setting that would have no effect, whether it came as a flag, in a file or from Python.

A setting may always be given its default, because a data card's recipe lists every recorded one.
"""

from typing import TypeVar

from pydantic.fields import FieldInfo

from ..errors import BuildError
from .conditions import RULES, Never, Only, Values
from .group import Composite

Model = TypeVar("Model", bound=Composite)


def offered_fields(command: str, model: type[Composite]) -> dict[str, FieldInfo]:
    """Returns the model's settings, without those for which this command never has a use."""
    never = {n for rule in RULES[command] if isinstance(rule, Never) for n in rule.names.split()}
    return {name: field for name, field in model.flat_fields().items() if name not in never}


def conditions_of(command: str, name: str) -> list[str]:
    """Returns, in words, each condition that must hold for this setting to have an effect."""
    rules = (rule for rule in RULES[command] if isinstance(rule, Only))
    return [rule.condition for rule in rules if name in rule.names.split()]


def without_effect(command: str, values: Values) -> dict[str, str]:
    """Returns the settings that have no effect beside these values, each with a sentence on why."""
    found: dict[str, str] = {}
    for rule in RULES[command]:
        if isinstance(rule, Never):
            why = f", {rule.reason}"
        elif not rule.holds(values):
            why = f" unless {rule.condition}"
        else:
            continue
        for name in rule.names.split():
            found.setdefault(name, f"{name} has no effect in {command}{why}")
    return found


def refuse_without_effect(command: str, values: Values, defaults: Values | None = None) -> None:
    """Refuses the flags that have no effect, for a command whose flags are not a `Composite`.

    A flag may be given its default. That is None or False, unless `defaults` has another.
    """
    defaults = defaults or {}
    _refuse(
        [
            sentence
            for name, sentence in without_effect(command, values).items()
            if values[name] not in ([defaults[name]] if name in defaults else [None, False])
        ]
    )


def in_effect(
    command: str, settings: Model, asked: Values, defaults: Values | None = None, **facts: object
) -> Model:
    """Refuses the user's settings that have no effect, and returns those that are in effect.

    Those that have no effect are set to their defaults, so that no record states a preset's value
    as if it had been used.

    Args:
        command: Its name in the table of rules.
        settings: All of the command's settings, from wherever they came.
        asked: The user's own values, by their flat names.
        defaults: The command's defaults, where they differ from those of the model's fields.
        facts: What the rules need to know of the command's inputs.
    """
    values = settings.flat()
    default_of = {name: field.default for name, field in settings.flat_fields().items()}
    default_of |= defaults or {}
    unused = without_effect(command, values | facts)
    to_reset = {name: default_of[name] for name in unused if values[name] != default_of[name]}

    # The user may repeat a default, but only of a setting that the command offers or records.
    known = offered_fields(command, type(settings)).keys() | settings.recorded().keys()
    in_vain = [name for name in asked if name in unused and (name in to_reset or name not in known)]
    _refuse([unused[name] for name in in_vain])
    return settings.replace(**to_reset)


def _refuse(sentences: list[str]) -> None:
    """Raises one error with all these sentences, if there are any."""
    if sentences:
        raise BuildError(f"{'; '.join(sentences)}: leave {'them' if sentences[1:] else 'it'} out")
