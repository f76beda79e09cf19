"""Pictures as callers hold them, to and from the package's float (B, 3, H, W) in [0, 1]."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import numpy.typing as npt
import torch
from PIL import Image
from torch import Tensor

from n2d3_core.errors import PictureError
from n2d3_core.media.decoding import from_pillow
from n2d3_core.media.pictures import read_picture

Picture = str | os.PathLike[str] | Image.Image | np.ndarray | Tensor
_WHITE = {torch.uint8: 255, torch.uint16: 65535}
_OPENCV_DEPTHS = {torch.uint8: cv2.CV_8U, torch.uint16: cv2.CV_16U}
# Bicubic resizing overshoots by up to 0.45, but along edges and to both sides, so that little is
# left on average. Much of a picture in [-1, 1] lies below 0.
_OVERSHOOT, _MEAN_OVERSHOOT = 0.5, 0.03

# Once it has freed a block, up to 32 MiB, glibc keeps such blocks for reuse. Else every picture's
# memory comes from the system anew, page by page, which takes as long as the arithmetic.
torch.empty(31 * 2**20, dtype=torch.uint8)


@contextlib.contextmanager
def without_autocast() -> Iterator[None]:
    """Logarithms and ratios of dark pixels need more digits than a caller's autocast leaves."""
    with contextlib.ExitStack() as stack:
        for kind in filter(torch.is_autocast_enabled, ("cpu", "cuda", "mps")):
            stack.enter_context(torch.autocast(kind, enabled=False))
        yield


def to_tensor(array: np.ndarray) -> Tensor:
    """An RGB array (H, W, 3), or a stack of them, as a channels-last batch."""
    tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
    return _to_unit_range(tensor.reshape(-1, *array.shape[-3:]).permute(0, 3, 1, 2))


def to_array(pictures: Tensor, dtype: npt.DTypeLike = np.uint8) -> np.ndarray:
    """A batch as an array (B, H, W, 3)."""
    values = pictures.detach().cpu().permute(0, 2, 3, 1)
    return from_unit_range(values, getattr(torch, np.dtype(dtype).name)).numpy()


def unpack(picture: Picture) -> tuple[Tensor, Callable[[Tensor], Picture]]:
    """The picture as a batch, and a function that puts a result into the kind that came in.

    Paths come back as PIL images, and grey pictures as RGB.
    """
    if isinstance(picture, Tensor):
        if picture.ndim not in (3, 4) or picture.shape[-3] not in (1, 3) or not picture.numel():
            raise PictureError(f"a tensor must be (3, H, W) or (B, 3, H, W), not {picture.shape}")
        batch = _to_unit_range(picture.reshape(-1, *picture.shape[-3:]).expand(-1, 3, -1, -1))
        shape = (*picture.shape[:-3], *batch.shape[1:])
        return (
            batch,
            lambda out: from_unit_range(out, picture.dtype).view(shape).to(picture.device),
        )
    if isinstance(picture, np.ndarray):
        return to_tensor(_as_rgb(picture)), lambda out: to_array(out, picture.dtype)[0]
    if isinstance(picture, Image.Image):
        array = _as_rgb(from_pillow(picture))
    elif isinstance(picture, str | os.PathLike):
        array = read_picture(Path(picture).expanduser())
    else:
        raise PictureError(f"expected a path, PIL image, array or tensor, not {type(picture)}")
    return to_tensor(array), lambda out: Image.fromarray(to_array(out)[0])


def is_batch(picture: Picture) -> bool:
    return isinstance(picture, Tensor) and picture.ndim == 4


def with_ids_like(picture: Picture, ids: Tensor) -> np.ndarray | Tensor:
    """Ids (B, H, W) as a tensor for a tensor, with a batch axis if it had one; else as an array."""
    if isinstance(picture, Tensor):
        return (ids if is_batch(picture) else ids[0]).to(picture.device)
    return ids[0].cpu().numpy()


def _as_rgb(array: np.ndarray) -> np.ndarray:
    if array.ndim not in (2, 3) or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        raise PictureError(f"an array must be (H, W, 3) RGB, RGBA or (H, W), not {array.shape}")
    colours = np.atleast_3d(array)[..., :3].astype(array.dtype.newbyteorder("="), copy=False)
    return np.broadcast_to(colours, (*array.shape[:2], 3))


def _to_unit_range(values: Tensor) -> Tensor:
    if values.dtype in _WHITE:
        return values.float().div_(_WHITE[values.dtype])
    if not values.is_floating_point():
        raise PictureError(f"the range of {values.dtype} is ambiguous: use uint8, uint16 or floats")
    low, high = float(values.detach().min()), float(values.detach().max())
    clamped = values.float().clamp(0, 1)
    if not 0 <= low <= high <= 1:
        near = -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT
        if not near or (values - clamped).mean().abs() > _MEAN_OVERSHOOT:
            raise PictureError(
                f"float pictures must lie in [0, 1]; this one spans {low:g} to {high:g}. "
                "Undo any normalisation, or divide by 255."
            )
    return clamped


def from_unit_range(values: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype not in _WHITE:
        return values.to(dtype)
    if not values.is_cpu:
        return values.clamp(0, 1).mul_(_WHITE[dtype]).round_().to(dtype)
    # OpenCV scales, rounds and clips in one pass.
    rows = values.detach().float().reshape(-1, values.shape[-2:].numel()).numpy()
    scaled = cv2.addWeighted(rows, _WHITE[dtype], rows, 0, 0, dtype=_OPENCV_DEPTHS[dtype])
    return torch.from_numpy(scaled).view(values.shape)
