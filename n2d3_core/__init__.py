"""N2D3: see at night.

>>> from n2d3_core import translate
>>> translate("night.jpg").save("day.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from n2d3_core.physics.regions import Region
    from n2d3_core.understanding.stem import add_prior
    from n2d3_core.workflows.evaluating import evaluate
    from n2d3_core.workflows.exporting import export
    from n2d3_core.workflows.finding import detect_faces, segment
    from n2d3_core.workflows.inference import disentangle, enhance, translate
    from n2d3_core.workflows.labelling import classify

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
    "classify": "workflows.labelling",
    "detect_faces": "workflows.finding",
    "disentangle": "workflows.inference",
    "enhance": "workflows.inference",
    "evaluate": "workflows.evaluating",
    "export": "workflows.exporting",
    "segment": "workflows.finding",
    "translate": "workflows.inference",
}


def __getattr__(name: str) -> object:
    # PyTorch takes a second to import, and `n2d3 --help` should not wait for it.
    if name not in _MODULES:
        raise AttributeError(f"module 'n2d3_core' has no attribute {name!r}")
    return getattr(import_module(f"n2d3_core.{_MODULES[name]}"), name)
