"""How near a result is to a well-exposed picture of the same scene, at its full size."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.errors import PictureError
from n2d3_core.evaluation import similarity
from n2d3_core.evaluation.engine import Metric, Translated
from n2d3_core.evaluation.estimates import Statistic, mean_of_draws
from n2d3_core.media.pictures import read_picture, to_eight_bits
from n2d3_core.media.tensors import to_tensor

Measure = Callable[[Tensor, Tensor], Tensor | float]
_LEAST_ERROR = 1e-10  # Equal pictures get 100 dB, of which a mean can still be taken.


def psnr(result: Tensor, reference: Tensor) -> float:
    return -10 * float(F.mse_loss(result, reference).clamp(min=_LEAST_ERROR).log10())


def mean_matched_psnr(result: Tensor, reference: Tensor) -> float:
    """It forgives a wrong exposure, which no method could know."""
    return psnr((result * reference.mean() / result.mean().clamp(min=1e-6)).clamp(max=1), reference)


class Fidelity(Metric[Translated]):
    """`name` is psnr, ssim or lpips."""

    def __init__(self, name: str, references: Mapping[Path, Path], device: torch.device) -> None:
        self._references, self._device = references, device
        self._measures: dict[str, Measure]
        if name == "psnr":
            self._measures = {name: psnr, "psnr_matched": mean_matched_psnr}
            self._method = "dB on RGB; psnr_matched first scales a result to its reference's mean"
        elif name == "ssim":
            self._measures, self._method = {name: similarity.structural_similarity}, similarity.SSIM
        else:
            self._measures, self._method = {name: similarity.load_lpips(device)}, similarity.LPIPS

    def observe(self, seen: Translated) -> list[float]:
        reference = to_eight_bits(read_picture(path := self._references[seen.path]))
        if reference.shape != seen.night.shape:
            raise PictureError(f"{path}: not of the size of {seen.path}")
        pair = [to_tensor(picture).to(self._device) for picture in (seen.result, reference)]
        return [float(measure(*pair)) for measure in self._measures.values()]

    def statistics(self, tallies: Sequence[list[float]]) -> dict[str, Statistic]:
        return dict(
            zip(self._measures, map(mean_of_draws, zip(*tallies, strict=True)), strict=True)
        )

    def protocol(self, tallies: Sequence[list[float]]) -> str:
        return f"{len(tallies)} results against their reference at full size, {self._method}"
