"""N2D3: see at night.

>>> from n2d3_core import translate
>>> translate("night.jpg").save("day.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from n2d3_core.experiments.evaluating import evaluate
    from n2d3_core.inference.exporting import export
    from n2d3_core.inference.finding import detect_faces, segment
    from n2d3_core.inference.labelling import classify
    from n2d3_core.inference.pictures import disentangle, enhance, translate
    from n2d3_core.physics.regions import Region
    from n2d3_core.understanding.stem import add_prior

__all__ = [
    "Region",
    "add_prior",
    "classify",
    "detect_faces",
    "disentangle",
    "enhance",
    "evaluate",
    "export",
    "segment",
    "translate",
]
_MODULES = {
    "Region": "physics.regions",
    "add_prior": "understanding.stem",
    "classify": "inference.labelling",
    "detect_faces": "inference.finding",
    "disentangle": "inference.pictures",
    "enhance": "inference.pictures",
    "evaluate": "experiments.evaluating",
    "export": "inference.exporting",
    "segment": "inference.finding",
    "translate": "inference.pictures",
}


def __getattr__(name: str) -> object:
    # PyTorch takes a second to import, and `n2d3 --help` should not wait for it.
    if name not in _MODULES:
        raise AttributeError(f"module 'n2d3_core' has no attribute {name!r}")
    return getattr(import_module(f"n2d3_core.{_MODULES[name]}"), name)
