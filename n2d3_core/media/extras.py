"""Libraries that only some features need."""

from importlib import import_module
from typing import Any

from n2d3_core.errors import SettingsError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise SettingsError(
            f'This needs {error.name}. In the clone, run: pip install ".[{extra}]"'
        ) from error
