"""JPEG's losses, for a batch on any device."""

import io
from functools import cache

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.media.tensors import from_unit_range
from n2d3_core.ops.dct import LUMA_AND_CHROMA, dct_basis
from n2d3_core.ops.devices import constant, send
from n2d3_core.ops.filters import spread_over

_LONGEST_SIDE = 65_500  # Of a JPEG file.


def compress(pictures: Tensor, quality: Tensor) -> Tensor:
    """As if saved at a `quality` (B, 1, 1, 1) from 1 to 100, with colour at half the size."""
    height, width = pictures.shape[2:]
    padded = F.pad(pictures, (0, -width % 16, 0, -height % 16), mode="replicate")
    forth, back, tables, basis = (send(part, pictures.device) for part in _constants())
    scale = torch.where(quality < 50, 50 / quality, 2 - quality / 50)
    luma_steps, chroma_steps = ((table * scale).round().clamp(1, 255) / 255 for table in tables)

    grey = constant([128 / 255], pictures)
    luma, chroma = torch.einsum("oc,bchw->bohw", forth, padded - grey).split((1, 2), 1)
    luma = _quantised(luma, luma_steps, basis)
    chroma = spread_over(_quantised(F.avg_pool2d(chroma, 2), chroma_steps, basis), luma)
    decoded = torch.einsum("oc,bchw->bohw", back, torch.cat([luma, chroma], 1)) + grey
    return decoded[:, :, :height, :width].clamp(0, 1)


def saved_as_jpeg(pictures: Tensor, quality: Tensor) -> Tensor:
    """`compress` or, on a CPU, the real codec, which is several times as fast there."""
    if not pictures.is_cpu or max(pictures.shape[2:]) > _LONGEST_SIDE:
        return compress(pictures, quality)
    saved = from_unit_range(pictures, torch.uint8).numpy()
    for planes, level in zip(saved, quality.flatten().tolist(), strict=True):
        options = [cv2.IMWRITE_JPEG_QUALITY, round(level)]
        _, file = cv2.imencode(".jpg", cv2.merge(list(planes[::-1])), options)
        cv2.split(np.asarray(cv2.imdecode(file, cv2.IMREAD_COLOR_RGB)), list(planes))
    return torch.from_numpy(saved).float().div_(255)


def _quantised(planes: Tensor, steps: Tensor, basis: Tensor) -> Tensor:
    blocks = F.pixel_unshuffle(planes[:, :, None], 8).flatten(3)  # (B, C, 64, blocks)
    rounded = basis.T @ ((basis @ blocks / steps).round() * steps)
    return F.pixel_shuffle(rounded.unflatten(3, (planes.shape[2] // 8, -1)), 8)[:, :, 0]


@cache
def _constants() -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """At quality 50, a file holds the standard's two tables as they are."""
    Image.new("RGB", (8, 8)).save(file := io.BytesIO(), "JPEG", quality=50)
    tables = list(Image.open(file).quantization.values())  # type: ignore[attr-defined]
    colours = torch.tensor(LUMA_AND_CHROMA)
    return colours, colours.inverse(), torch.tensor(tables)[..., None].float(), dct_basis(8)
