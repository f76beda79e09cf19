"""The one way to check a setting that a user typed."""

import math
import os
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from n2d3_core.errors import SettingsError, suggest

Count = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]
Seed = Annotated[int, Meta(ge=0, lt=2**32)]
Strength = Annotated[float, Meta(ge=0, le=1)]


def refuse_unknown(names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"Unknown parameter {name!r}. {suggest(name, known)}")


def convert(name: str, value: object, annotation: Any) -> Any:
    """`value` as its annotation asks: 1e3 can be an int, "false" a bool, and 2027 a folder."""
    members = (annotation, *get_args(annotation))
    if isinstance(value, os.PathLike) or (str in members and isinstance(value, int | float)):
        value = str(value)
    elif hasattr(value, "item"):  # A NumPy scalar, as sweeps produce.
        value = value.item()
    try:
        converted = msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError as error:
        choices = [c for kind in members if get_origin(kind) is Literal for c in get_args(kind)]
        reason = suggest(str(value), choices) if choices else f"{error}."
        raise SettingsError(f"{name} cannot be {value!r}. {reason}") from None
    if isinstance(converted, float) and not math.isfinite(converted):
        raise SettingsError(f"{name} must be finite, not {value!r}.")
    return converted


def checked_fields(settings: type, given: Mapping[str, object]) -> dict[str, Any]:
    """The entries of `given` that set a field of the dataclass, converted. None sets nothing."""
    return {
        name: convert(name, given[name], annotation)
        for name, annotation in get_type_hints(settings, include_extras=True).items()
        if given.get(name) is not None
    }
