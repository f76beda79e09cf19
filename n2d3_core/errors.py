"""Failures that a user can mend. The command line prints them without a traceback."""

import difflib
from collections.abc import Collection


class N2D3Error(Exception):
    """The message names the cause and, where there is one, the remedy."""


class SettingsError(N2D3Error, ValueError):
    """A setting is unknown, cannot work, or differs from its run folder's."""


class PictureError(N2D3Error, ValueError):
    """A picture cannot be read, or its layout or range is ambiguous."""


class DataError(N2D3Error):
    """A data set is missing or malformed."""


class ModelError(N2D3Error):
    """A model file or a pretrained network cannot be loaded."""


class OutputError(N2D3Error, OSError):
    """No result can be written, as on a full disk."""


class TrainingError(N2D3Error):
    """A run cannot start or go on."""


def suggest(name: str, known: Collection[str]) -> str:
    """The closest known name, and all of them."""
    close = difflib.get_close_matches(name.lower(), known, n=1)
    return (f"Did you mean {close[0]!r}? " if close else "") + f"Choose from: {', '.join(known)}."
