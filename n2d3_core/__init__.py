"""N2D3: see at night.

>>> from n2d3_core import translate
>>> translate("night.jpg").save("day.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from n2d3_core.physics.regions import Region
    from n2d3_core.workflows.inference import disentangle, translate

__all__ = ["Region", "disentangle", "translate"]


def __getattr__(name: str) -> object:
    # PyTorch takes a second to import, and `n2d3 --help` should not wait for it.
    if name not in __all__:
        raise AttributeError(f"module 'n2d3_core' has no attribute {name!r}")
    module = "physics.regions" if name == "Region" else "workflows.inference"
    return getattr(import_module(f"n2d3_core.{module}"), name)
