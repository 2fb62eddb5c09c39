"""The base classes of all settings.

A `Group` holds the settings of one part of the pipeline, such as the physics, and that part is
given nothing else. A `Composite` joins the groups that one command needs. Users never see the
groups: they give each setting by its own, flat name, such as `friction`.

A field's docstring is shown to users, in `--help`, in Prefect's forms and in the manual.
"""

from typing import Any, ClassVar, Self, cast

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo


class Group(BaseModel):
    """The settings of one part of the pipeline, in metres, kilograms and newtons."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
    per_run: ClassVar[frozenset[str]] = frozenset()
    """The names of the settings that a folder does not record, and so may change on resuming."""

    def _problems(self) -> dict[str, object]:
        """Maps the message of each impossible combination to whether these settings have it.

        A subclass adds its own checks. Any true value makes the settings invalid.
        """
        return {}

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if found := [message for message, is_so in self._problems().items() if is_so]:
            raise ValueError("; ".join(found))
        return self


class Seeded(Group):
    """A group whose work draws random numbers."""

    seed: int = Field(0, ge=0, lt=2**63)
    """The random seed. With the same settings it gives the same data, on one kind of processor."""


class Composite(Group):
    """All the settings of one command. Each of its fields is a `Group`.

    A flat name that two groups have, such as `seed`, sets the field in both.
    """

    @classmethod
    def groups(cls) -> dict[str, type[Group]]:
        """Returns the class of each group, by the name of its field."""
        return {name: cast(type[Group], f.annotation) for name, f in cls.model_fields.items()}

    @classmethod
    def flat_fields(cls) -> dict[str, FieldInfo]:
        """Returns the definition of every setting of every group, by its flat name."""
        return {k: f for group in cls.groups().values() for k, f in group.model_fields.items()}

    @classmethod
    def of(cls, **values: Any) -> Self:
        """Makes and checks the settings from values with flat names."""
        return cls.model_validate(cls._grouped(values))

    def replace(self, **values: Any) -> Self:
        """Returns a copy with other values, which have flat names and are not checked."""
        changes = self._grouped(values)
        return self.model_copy(update={k: g.model_copy(update=changes[k]) for k, g in self})

    def flat(self) -> dict[str, Any]:
        """Returns the value of every setting, by its flat name."""
        return {k: v for _, group in self for k, v in group.model_dump().items()}

    def recorded(self) -> dict[str, Any]:
        """Returns the settings that decide the data, and so go into a manifest, by flat name."""
        per_run = {name for _, group in self for name in group.per_run}
        return {name: value for name, value in self.flat().items() if name not in per_run}

    @classmethod
    def _grouped(cls, values: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Sorts values with flat names into a dictionary for each group."""
        if unknown := values.keys() - cls.flat_fields():
            raise TypeError(f"{cls.__name__} has no setting {', '.join(sorted(unknown))}")
        return {
            name: {key: value for key, value in values.items() if key in group.model_fields}
            for name, group in cls.groups().items()
        }
