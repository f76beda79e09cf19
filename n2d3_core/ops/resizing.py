"""Resizing and averaging that give the same result on any device and number of threads."""

from collections.abc import Sequence

import cv2
import torch
from torch import Tensor, sym_int, sym_max
from torch.nn import functional as F


def bicubic(pictures: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(pictures, (height, width), mode="bicubic", antialias=True).clamp(0, 1)


def resize(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Bilinear resizing that averages where it shrinks."""
    if torch.compiler.is_exporting():  # Sizes are unknown, and this holds for all of them.
        return F.interpolate(maps, tuple(size), mode="bilinear", antialias=True)
    if maps.shape[2:] == tuple(size):
        return maps
    if maps.is_cuda and any(old > 32 * new for old, new in zip(maps.shape[2:], size, strict=True)):
        # In two steps: CUDA's filter has no room for more.
        maps = resize(
            maps, [max(new, old // 16) for old, new in zip(maps.shape[2:], size, strict=True)]
        )
    if size[0] >= maps.shape[2] and size[1] >= maps.shape[3]:
        return enlarge(maps, size)
    return F.interpolate(maps, tuple(size), mode="bilinear", antialias=True)


def size_of_area(pictures: Tensor, area: float, multiple: int = 32) -> list[int]:
    """A size in the pictures' shape with about `area` pixels, whose sides a U-Net can halve."""
    height, width = pictures.shape[2:]
    scale = (area / (height * width)) ** 0.5 / multiple
    return [multiple * sym_int(sym_max(1.0, side * scale + 0.5)) for side in (height, width)]


def shrunk(crops: Tensor, times: float) -> Tensor:
    """About this many times smaller, at such a size."""
    return resize(crops, size_of_area(crops, crops.shape[2:].numel() / times**2))


def enlarge(maps: Tensor, size: Sequence[int]) -> Tensor:
    # Antialiasing changes nothing here but the kernel. For three channels the plain one rounds
    # by the number of threads, and a folder's results would differ from single pictures'.
    steady = maps.is_cpu and maps.shape[1] == 3 and not maps.requires_grad
    return F.interpolate(maps, tuple(size), mode="bilinear", antialias=steady)


def bilinear(maps: Tensor, size: Sequence[int]) -> Tensor:
    """Without antialiasing. On a CPU, OpenCV takes a fifth of PyTorch's time."""
    if not maps.is_cpu or maps.requires_grad or torch.compiler.is_exporting():
        return F.interpolate(maps, tuple(size), mode="bilinear")
    resized = maps.new_empty(*maps.shape[:2], *size)
    for plane, target in zip(maps.flatten(0, 1), resized.flatten(0, 1), strict=True):
        cv2.resize(plane.numpy(), (size[1], size[0]), target.numpy())
    return resized


def sampled_along(maps: Tensor, axis: int, count: int) -> Tensor:
    """This many evenly spread rows or columns, as they are."""
    shares = (torch.arange(count, device=maps.device) + 0.5) / count
    return maps.index_select(axis, (shares * maps.shape[axis]).long())


def mean_level(pictures: Tensor) -> Tensor:
    """Each picture's mean (B, 1, 1, 1). Row by row, so that any number of threads rounds alike."""
    return pictures.mean(3, keepdim=True).mean((1, 2), keepdim=True)


def average_to(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """The means of equal blocks or, where blocks do not fit and MPS could not pool, `resize`."""
    fits = maps.shape[2] % size[0] == maps.shape[3] % size[1] == 0
    return F.adaptive_avg_pool2d(maps, size) if fits else resize(maps, size)
