"""Frozen dataclasses of settings that refuse an unknown key or an impossible value when they are made."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from types import NoneType
from typing import Any, Literal, Self, Union, get_args, get_origin, get_type_hints

from leafzoo.errors import InputError, unknown_name


def within(default: Any, low: float, high: float = math.inf) -> Any:
    """A numeric field that must lie between ``low`` and ``high``, both included."""
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Settings:
    """Checks each field against its annotation and its range."""

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for setting in fields(self):
            value = _checked(setting.name, getattr(self, setting.name), hints[setting.name])
            low, high = setting.metadata.get("range", (-math.inf, math.inf))
            if isinstance(value, int | float) and not (low <= value <= high and math.isfinite(value)):
                allowed = f"{low:g} or more" if high == math.inf else f"between {low:g} and {high:g}"
                raise InputError(f"{setting.name} must be {allowed}, not {value!r}.")
            object.__setattr__(self, setting.name, value)

    def updated(self, changes: Mapping[str, Any]) -> Self:
        """A copy with some values changed. A mapping changes single values of a nested group."""
        names = [setting.name for setting in fields(self)]
        values = {}
        for name, value in changes.items():
            if name not in names:
                raise unknown_name("setting", name, names)
            current = getattr(self, name)
            is_partial = isinstance(current, Settings) and isinstance(value, Mapping)
            values[name] = current.updated(value) if is_partial else value
        return replace(self, **values)


def _checked(name: str, value: Any, hint: Any) -> Any:
    options = get_args(hint) if get_origin(hint) is Union else (hint,)
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    allowed = []
    for option in options:
        if get_origin(option) is Literal:
            if isinstance(value, str) and value in get_args(option):
                return value
            allowed += [f'"{choice}"' for choice in get_args(option)]
            continue
        kind = get_origin(option) or option
        if kind in (int, float):
            if is_number and (kind is float or isinstance(value, Integral)):
                return kind(value)  # NumPy's scalars would not survive JSON.
        elif isinstance(value, kind):
            return value
        if kind is not NoneType:
            allowed.append(_KINDS.get(kind, "a table of settings"))
    raise InputError(f"{name} must be {' or '.join(allowed)}, not {value!r}.")


_KINDS = {int: "a whole number", float: "a number", bool: "true or false", str: "text", list: "a list"}
