"""The augmentations for a training loop of your own.

Each takes a batch, or one picture (3, H, W) with `masks` (H, W) and a `sky` (1, H, W), of any type.
It refuses a wrong range, works in float32, and gives the first argument's type and batch axis.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from torch import Tensor

from n2d3_core.augment import camera, dark_twins, night_twins
from n2d3_core.augment.scene_twins import scene_twins as _scene_twins
from n2d3_core.errors import PictureError
from n2d3_core.media.tensors import from_unit_range, unpack, without_autocast

_PICTURES = {"day", "night", "pictures", "twins"}


def _checked[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    signature = inspect.signature(function)

    @wraps(function)
    @without_autocast()
    def on_a_batch(*arguments: Any, **named: Any) -> Any:
        bound = signature.bind(*arguments, **named)
        given = bound.arguments
        first = next(iter(given.values()))
        for name, value in given.items():
            if name in _PICTURES:
                if not isinstance(value, Tensor):
                    raise PictureError(f"{name} must be a tensor, not {type(value)}")
                given[name] = unpack(value)[0]
            elif name == "masks" and value is not None:
                given[name] = value.reshape(-1, *value.shape[-2:]).long()
            elif name == "sky":
                given[name] = unpack(value)[0][:, :1]

        def like_first(result: Tensor) -> Tensor:
            return from_unit_range(result[0] if first.ndim == 3 else result, first.dtype)

        results: Any = function(*bound.args, **bound.kwargs)
        return like_first(results) if isinstance(results, Tensor) else (*map(like_first, results),)

    return on_a_batch


vary_camera = _checked(camera.vary_camera)
darken = _checked(camera.darken)
dim = _checked(camera.dim)
make_dark_twins = _checked(dark_twins.make_dark_twins)
sensor_twins = _checked(dark_twins.sensor_twins)
street_twins = _checked(dark_twins.street_twins)
brighten_some = _checked(dark_twins.brighten_some)
find_sky = _checked(night_twins.find_sky)
borrow_light = _checked(night_twins.borrow_light)
make_twins = _checked(night_twins.make_twins)
scene_twins = _checked(_scene_twins)
