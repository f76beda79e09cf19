"""Ours: the learnt enhancer. A meter chooses a tone curve, and a denoiser cleans what it shows."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.enhancement.denoiser import MULTIPLE, REACH, Denoiser
from n2d3_core.enhancement.letterbox import Letterbox
from n2d3_core.enhancement.meter import Meter
from n2d3_core.enhancement.tone_curve import apply_curve, with_less_black
from n2d3_core.media.model_files import load_network_file, save_tensors
from n2d3_core.ops.resizing import sampled_along
from n2d3_core.ops.strips import in_tiles, with_enlarged

KIND = "low-light enhancer"
SAMPLE = 128
_CELL = 8
_GRAINY_CELLS = 170  # Two thirds of the sample's.
_VOID_SHARE = 0.04
_VISIBLE_GRAIN = 2 / 255
_KEPT_GRAIN = 0.1  # Faint texture hides in it, and without any a surface looks like plastic.


class EnhancerModel(nn.Module):
    """It takes one picture (1, 3, H, W) at a time."""

    def __init__(self) -> None:
        super().__init__()
        self.meter, self.denoiser = Meter(), Denoiser()

    def forward(self, picture: Tensor) -> Tensor:
        box = Letterbox.of(picture)
        curve = self.choose_curve(picture, box)
        shown = with_enlarged(partial(apply_curve, curve=curve), picture)
        return box.restore(self.clean(shown, picture, curve), picture)

    def choose_curve(self, picture: Tensor, box: Letterbox) -> Tensor:
        curve: Tensor = self.meter(box.sample(picture, SAMPLE))[0]
        # Whole areas without even noise are truly black, and a raised black level would fog them.
        rows, columns = (_sampled(x.expand(1, 1, 1, -1)).float() for x in box)
        void = (F.max_pool2d(_sampled(picture).amax(1, keepdim=True), _CELL) == 0).float()
        void = void * F.avg_pool2d(rows.mT * columns, _CELL).floor()
        return with_less_black(curve, (void.mean() / _VOID_SHARE).clamp(max=1))

    def clean(self, shown: Tensor, picture: Tensor, curve: Tensor) -> Tensor:
        """`shown` is `picture` under `curve`. One that needs neither part stays as it is."""
        cleaned = in_tiles(partial(self._denoise, stops=curve[:, :1]), shown, REACH)
        if shown.is_cpu and not torch.compiler.is_exporting() and curve.any():
            return cleaned
        # Grain is everywhere, and texture that looks like it only in places.
        change = (_sampled(cleaned) - _sampled(shown)).mean(1, keepdim=True).abs()
        grain = F.avg_pool2d(change, _CELL).flatten().topk(_GRAINY_CELLS).values[-1]
        return cleaned.where((curve != 0).any() | (grain > _VISIBLE_GRAIN), picture)

    def _denoise(self, shown: Tensor, stops: Tensor) -> Tensor:
        height, width = shown.shape[2:]
        padded = shown = shown.clamp(0, 1)
        if torch.compiler.is_exporting() or height % MULTIPLE or width % MULTIPLE:
            padded = F.pad(shown, (0, -width % MULTIPLE, 0, -height % MULTIPLE), mode="replicate")
        cleaned: Tensor = self.denoiser(padded, stops)[:, :, :height, :width]
        return cleaned.lerp(shown, _KEPT_GRAIN).clamp_(0, 1)


def _sampled(pictures: Tensor) -> Tensor:
    return sampled_along(sampled_along(pictures.detach(), 2, SAMPLE), 3, SAMPLE)


def save_enhancer(path: Path, model: EnhancerModel, provenance: Mapping[str, Any]) -> None:
    save_tensors(path, model.state_dict(), KIND, provenance)


def load_enhancer(path: Path, device: torch.device) -> EnhancerModel:
    return load_network_file(path, KIND, lambda _: EnhancerModel(), device)
