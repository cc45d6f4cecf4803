"""Frozen dataclasses of settings: storing them, and changing one value by name."""

from __future__ import annotations

import dataclasses
import difflib
import math
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from whatwhere.errors import InputError

Settings = TypeVar("Settings")
_TRUTHS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


def flatten(settings: Any) -> dict[str, Any]:
    """Every value by its name, those of nested settings included."""
    flat = {}
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        flat.update(flatten(value) if dataclasses.is_dataclass(value) else {field.name: value})
    return flat


def override(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy with some values replaced. They may be text, as on a command line, or read from JSON."""
    known = flatten(settings)
    for key in changes.keys() - known.keys():
        choices = difflib.get_close_matches(key, known) or sorted(known)
        raise InputError(f"There is no setting {key!r}. Choose from: {', '.join(choices)}.")
    return _replace(settings, changes)


def require(condition: bool, problem: str) -> None:
    """For the checks in a settings class's `__post_init__`."""
    if not condition:
        raise InputError(f"The settings cannot work: {problem}.")


def _replace(settings: Any, changes: Mapping[str, Any]) -> Any:
    values = {}
    for name, kind in get_type_hints(type(settings)).items():
        if dataclasses.is_dataclass(kind):
            values[name] = _replace(getattr(settings, name), changes)
        elif name in changes:
            try:
                values[name] = _convert(changes[name], kind)
            except (ValueError, TypeError, KeyError):
                raise InputError(
                    f"The setting {name} takes {_describe(kind)}, not {changes[name]!r}."
                ) from None
    return dataclasses.replace(settings, **values)


def _convert(value: Any, kind: Any) -> Any:
    if get_origin(kind) is tuple:
        if isinstance(value, str):
            value = [part.strip() for part in value.strip("()[] ").split(",") if part.strip()]
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_convert(item, get_args(kind)[0]) for item in items)
    if get_origin(kind) is Literal:
        return {str(choice): choice for choice in get_args(kind)}[str(value)]
    if kind is bool:
        return _TRUTHS[str(value).lower()]
    converted = kind(str(value))
    if kind is not str and not (math.isfinite(converted) and converted >= 0):
        raise ValueError(value)
    return converted


def _describe(kind: Any) -> str:
    if get_origin(kind) is tuple:
        return f"a list with commas, each {_describe(get_args(kind)[0])}"
    if get_origin(kind) is Literal:
        return "one of " + ", ".join(map(str, get_args(kind)))
    return {bool: "true or false", int: "a whole number from 0", float: "a number from 0"}.get(kind, "text")
