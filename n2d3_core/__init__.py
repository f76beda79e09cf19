"""N2D3: see at night.

>>> from n2d3_core import translate
>>> translate("night.jpg").save("day.jpg")
"""

import lazy_loader

# PyTorch takes a second to import, and `n2d3 --help` should not wait. `__init__.pyi` has the names.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
