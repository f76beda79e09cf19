"""Let an augmentation of batches take the tensors that callers hold."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch import Tensor

from n2d3_core.errors import PictureError
from n2d3_core.media.tensors import from_unit_range, unpack, without_autocast

_PICTURES = {"day", "night", "pictures", "twins"}


def one_or_many[**Arguments, Result](
    function: Callable[Arguments, Result],
) -> Callable[Arguments, Result]:
    """It also takes a picture (3, H, W) of any type, with `masks` (H, W) and a `sky` (1, H, W).

    It works in float32, and its results have the first argument's type and batch axis.
    """
    signature = inspect.signature(function)

    @wraps(function)
    @without_autocast()
    def on_a_batch(*arguments: Any, **named: Any) -> Any:
        bound = signature.bind(*arguments, **named)
        given = bound.arguments
        first = next(iter(given.values()))
        batch = isinstance(first, Tensor) and first.ndim == 4 and first.shape[1] == 3
        if batch and first.dtype == torch.float32:  # To check its range would stop a GPU.
            return function(*arguments, **named)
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
