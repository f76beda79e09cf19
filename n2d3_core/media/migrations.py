"""The format of model files and run folders, and how earlier formats are read."""

from collections.abc import Mapping
from typing import Any

FORMAT_VERSION = 2

# Settings that some stored files do not have, with the value that those files were made with.
_ADDED: dict[str, Any] = {
    # Within format 1.
    "processes": 1,
    "stages": 4,
    "head": "published",
    "longest_side": 2048,
    "least_light": 0.01,
    "labelled_light": False,
    "brightened_share": 0.0,
    # In format 2.
    "inference_size": "full",
    "optimiser": "adamw",
    "gradient_clip": 0.0,
    "extra_losses": {},
    "shrink": 1.0,
    "muon": False,
    "warm_up": 0.0,
    "tone_bands": 1,
    "twins": "rough",
    "colour_weight": 0.0,
    "perceptual_weight": 0.0,
    "content_weight": 0.0,
    "scene_pictures": None,
}


def migrated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Stored settings of any format, as today's format would state them."""
    return _ADDED | dict(settings)


def as_first_stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without what `migrated` would put back, so that a new setting renames no run folder."""
    return {name: value for name, value in settings.items() if _ADDED.get(name, ...) != value}
