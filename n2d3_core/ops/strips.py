"""Local work on large pictures, a strip at a time, so that it stays in the cache."""

from collections.abc import Callable

import torch
from torch import Tensor

from n2d3_core.ops.resizing import resize

_PIXELS_IN_A_STRIP = 2**16


def rows_in_cache(maps: Tensor, pixels: int) -> int:
    """How many rows to take at once: those of about this many pixels, or on a GPU all of them."""
    height, width = maps.shape[-2:]
    return max(1, pixels // width) if maps.is_cpu else height


def with_enlarged(function: Callable[..., Tensor], pictures: Tensor, *maps: Tensor) -> Tensor:
    """`function(pictures, *maps)`, with the small maps resized to the pictures' size.

    It must treat each pixel alone, and give a result of the pictures' shape.
    """
    height, width = pictures.shape[2:]
    if (
        torch.compiler.is_exporting()
        or not pictures.is_cpu
        or any(part.requires_grad for part in (pictures, *maps))
        or any(part.shape[2] > height for part in maps)
    ):
        return function(pictures, *(resize(part, (height, width)) for part in maps))

    # In channels-last, a map of one channel would broadcast three values at a time. Without such
    # a map, that layout spares two transposes of the picture.
    interleaved = maps and all(part.shape[1] == 3 for part in maps)
    layout = torch.channels_last if interleaved else torch.contiguous_format
    widened = [resize(m, (m.shape[2], width)).contiguous(memory_format=layout) for m in maps]
    result, rows = torch.empty_like(pictures), rows_in_cache(pictures, _PIXELS_IN_A_STRIP)
    for top in range(0, height, rows):
        strip = pictures[:, :, top : top + rows].contiguous(memory_format=layout)
        centres = (torch.arange(top, top + strip.shape[2]) + 0.5) / height
        result[:, :, top : top + rows] = function(strip, *(_rows(m, centres) for m in widened))
    return result


def with_margin(
    function: Callable[..., Tensor], pictures: Tensor, reach: int, *maps: Tensor
) -> Tensor:
    """`function(pictures, *maps)`, of shape (..., H, W), where it looks at most `reach` rows away.

    `maps` have one row for each `reach` rows of the pictures.
    """
    if torch.compiler.is_exporting():
        return function(pictures, *maps)
    height, width = pictures.shape[2:]
    rows = reach * max(16, _PIXELS_IN_A_STRIP // width // reach)
    if not pictures.is_cpu or height <= 2 * rows:
        return function(pictures, *maps)
    for top in range(0, height, rows):
        first, last = max(0, top - reach), top + rows + reach
        parts = (part[:, :, first // reach : last // reach] for part in maps)
        strip = function(pictures[:, :, first:last], *parts)
        if not top:
            result = torch.empty_like(pictures if strip.ndim == 4 else pictures[:, 0])
        result[..., top : top + rows, :] = strip[..., top - first : top - first + rows, :]
    return result


def in_tiles(function: Callable[[Tensor], Tensor], pictures: Tensor, reach: int) -> Tensor:
    """`with_margin` along both axes, for a function that looks far or needs much memory."""

    def by_columns(strip: Tensor) -> Tensor:
        return with_margin(lambda tile: function(tile.mT).mT, strip.mT, reach).mT

    return with_margin(by_columns, pictures, reach)


def _rows(maps: Tensor, centres: Tensor) -> Tensor:
    """Linear interpolation at these shares of the height, as one small product."""
    places = (centres * maps.shape[2] - 0.5).clamp(0, maps.shape[2] - 1)
    first, last = int(places[0]), min(int(places[-1]) + 2, maps.shape[2])
    weights = (1 - (places[:, None] - torch.arange(first, last)).abs()).clamp(min=0)
    if maps.is_contiguous():
        return weights @ maps[:, :, first:last]
    rows = weights @ maps[:, :, first:last].permute(0, 2, 3, 1).flatten(2)
    return rows.unflatten(2, (maps.shape[3], -1)).permute(0, 3, 1, 2)
