"""What the commands share."""

import dataclasses
import importlib.metadata
from collections.abc import Collection, Sequence
from typing import Annotated, Any, get_type_hints

from cyclopts import App, Parameter

from n2d3_core.errors import PictureError

app = App(
    name="n2d3",
    version=lambda: importlib.metadata.version("n2d3"),
    help="See at night.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


PRESET_OPTIONS = Parameter(name="*")
_FOLLOWS_PRESET = Parameter(
    group="Settings, by default the preset's", negative=None, negative_bool="no-", negative_none=()
)


def overrides_of(config: type, names: Collection[str] | None = None) -> type:
    """The dataclass with None as the default of these fields, or all, so they follow the preset."""
    fields = [
        (name, Annotated[kind | None, _FOLLOWS_PRESET], None)
        for name, kind in get_type_hints(config).items()
        if names is None or name in names
    ]
    overrides = dataclasses.make_dataclass("Overrides", fields, bases=(config,), frozen=True)
    overrides.__module__ = __name__  # Else it counts as a built-in type, and is not unfolded.
    return overrides


def given_options(*parts: Any) -> dict[str, Any]:
    return {name: value for part in parts if part for name, value in vars(part).items()}


def name_left_out(messages: Sequence[str]) -> None:
    if messages:
        raise PictureError("\n  ".join(["The work is complete, but left out:", *messages]))
