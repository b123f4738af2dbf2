"""The base of every settings class. Flags and the flag reference are derived from its fields."""

import dataclasses
import math
import types
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, Self

from absl import flags

from tfseqrec.errors import SettingsError


def setting(default: Any, help: str, low: float | None = None, high: float | None = None) -> Any:
    """Declares a field with its help text and, for numbers, its inclusive range."""
    return dataclasses.field(default=default, metadata={"help": help, "low": low, "high": high})


@dataclasses.dataclass(frozen=True)
class Declared:
    """One field of a settings class, with its annotation taken apart."""

    name: str
    default: Any
    help: str
    low: float | None
    high: float | None
    kind: type
    choices: tuple[str, ...]
    many: bool
    optional: bool

    def checked(self, value: Any) -> Any:
        if value is None and self.optional:
            return None
        if not self.many:
            return self._checked_one(value)
        parts = value if isinstance(value, list | tuple) else [value]
        return tuple(self._checked_one(part) for part in parts)

    def parsed(self, text: str) -> Any:
        """The inverse of `flag_text`."""
        if self.kind is bool:
            return self.checked({"true": True, "false": False}.get(text.lower(), text))
        return self.checked([part for part in text.split(",") if part] if self.many else text)

    def _checked_one(self, value: Any) -> Any:
        try:
            converted = value if self.kind is bool else self.kind(str(value))
        except ValueError:
            converted = None
        if value is None or not isinstance(converted, self.kind):
            raise SettingsError(f"--{self.name} takes {self.kind.__name__} values, not {value!r}.")
        if converted == "" and not (self.optional or self.many):
            raise SettingsError(f"--{self.name} is empty; give it a value or leave it out.")
        if self.choices and converted not in self.choices:
            raise SettingsError(
                f"--{self.name} is {value!r}; choose one of {', '.join(self.choices)}."
            )
        if isinstance(converted, int | float):
            low = -math.inf if self.low is None else self.low
            high = math.inf if self.high is None else self.high
            if not (math.isfinite(converted) and low <= converted <= high):
                span = f"at least {low}" if self.high is None else f"from {low} to {high}"
                raise SettingsError(f"--{self.name} is {value}; give a number {span}.")
        return converted


@dataclasses.dataclass(frozen=True)
class Settings:
    """Fields may be bool, int, float, str, a Literal of strings or a tuple of one, or None."""

    def __post_init__(self) -> None:
        for field in self.declared():
            object.__setattr__(self, field.name, field.checked(getattr(self, field.name)))

    @classmethod
    def declared(cls) -> Iterator[Declared]:
        for field in dataclasses.fields(cls):
            kind: Any = field.type
            optional = typing.get_origin(kind) in (types.UnionType, typing.Union)
            kind = typing.get_args(kind)[0] if optional else kind
            many = typing.get_origin(kind) is tuple
            kind = typing.get_args(kind)[0] if many else kind
            choices = typing.get_args(kind) if typing.get_origin(kind) is Literal else ()
            yield Declared(
                name=field.name,
                default=field.default,
                kind=str if choices else kind,
                choices=choices,
                many=many,
                optional=optional,
                **field.metadata,
            )

    @classmethod
    def picked_from(cls, values: Mapping[str, Any]) -> Self:
        """Builds the settings from those of `values` that are its own."""
        return cls(**{f.name: values[f.name] for f in dataclasses.fields(cls) if f.name in values})


def flag_text(value: Any) -> str:
    """A setting's value as it is written after `--name=`."""
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def read_flagfile(path: Path, *classes: type[Settings]) -> dict[str, Any]:
    """The settings of `classes` that a flagfile gives. It may give no others."""
    fields = {field.name: field for cls in classes for field in cls.declared()}
    values = {}
    for line in flags.FlagValues().read_flags_from_files([f"--flagfile={path}"]):
        name, has_value, text = line.removeprefix("--").partition("=")
        if name not in fields:
            raise SettingsError(f"{path} has {line!r}, which is no model setting; take it out.")
        values[name] = fields[name].parsed(text if has_value else "true")
    return values


def refuse_unknown(values: Mapping[str, Any], *classes: type[Settings]) -> None:
    known = [field.name for cls in classes for field in dataclasses.fields(cls)]
    for name in values:
        if name not in known:
            raise SettingsError(f"There is no setting {name!r}; choose from {', '.join(known)}.")
