"""Axes of any objects, which the engine knows by their labels."""

import enum
import numbers
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from ranksweep import _engine

Label = int | float | bool | str


def _listed(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"the axis {name} takes a list of values, as in [{values!r}]")
    return list(values)


def _kind(value: Any) -> type:
    if isinstance(value, enum.Enum):
        return object
    return next(kind for kind in (bool, str, numbers.Real, object) if isinstance(value, kind))


class Axis:
    """Numbers, flags and text stand for themselves, so that --set can give others."""

    def __init__(self, name: str, full: Iterable[Any], ci: Iterable[Any] | None) -> None:
        self.name = name
        full = _listed(name, full)
        ci = full if ci is None else _listed(name, ci)
        if full and not ci:
            raise ValueError(f"the axis {name} has no value for CI; leave `ci` out to take all")
        kinds = {_kind(value) for value in full + ci}
        # The command line has its own names for types.
        self._is_plain = len(kinds) <= 1 and object not in kinds and name != "dtype"
        self.full = [self.label(value) for value in full]
        self.ci = [self.label(value) for value in ci]
        self._values: dict[Label, Any] = {}
        for label, value in zip(self.full + self.ci, full + ci, strict=True):
            known = self._values.setdefault(label, value)
            if known is not value and known != value:
                raise ValueError(f"two values of the axis {name} are both called {label}")
        # What --set accepts.
        self.allowed = [] if self._is_plain else list(self._values)
        self.minimum = min([0, *(label for label in self._values if not isinstance(label, str))])

    def label(self, value: Any) -> Label:
        if self._is_plain and isinstance(value, numbers.Real) and not isinstance(value, bool):
            return int(value) if isinstance(value, numbers.Integral) else float(value)
        if self._is_plain and isinstance(value, bool | str):
            return value
        if isinstance(value, tuple | list):
            return "x".join(str(self.label(item)) for item in value)
        text = (
            value.name if isinstance(value, enum.Enum) else getattr(value, "__name__", str(value))
        )
        if " at 0x" in text:
            raise TypeError(f"{text} of the axis {self.name} has no name; give its class a __str__")
        text = text.removeprefix("torch.")
        if self.name == "dtype":
            with suppress(ValueError):
                return _engine.data_type(text)
        return text

    def value(self, label: Label) -> Any:
        return self._values.get(label, label)
