"""What the commands share."""

import dataclasses
import importlib.metadata
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, get_type_hints

from cyclopts import App, Parameter

from n2d3_core.errors import PictureError

if TYPE_CHECKING:
    pass

app = App(
    name="n2d3",
    version=lambda: importlib.metadata.version("n2d3"),
    help="See at night.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)


def overrides_of(settings: type) -> type:
    """The dataclass with None for every default, so that options left out follow the preset."""
    fields = [(name, kind | None, None) for name, kind in get_type_hints(settings).items()]
    overrides = dataclasses.make_dataclass("Overrides", fields, bases=(settings,), frozen=True)
    overrides.__module__ = __name__  # Else it counts as a built-in type, and is not unfolded.
    return overrides


PRESET_OPTIONS = Parameter(
    name="*",
    group="Recipe, by default the preset's",
    negative=None,
    negative_bool="no-",
    negative_none=(),
)


def given_options(*parts: Any) -> dict[str, Any]:
    return {name: value for part in parts if part for name, value in vars(part).items()}


def name_left_out(messages: Sequence[str]) -> None:
    if messages:
        raise PictureError("\n  ".join(["The work is complete, but left out:", *messages]))
