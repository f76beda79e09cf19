"""Do the results look like day? Distances to real day pictures, in a network's features."""

import hashlib
import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.errors import DataError, ModelError
from n2d3_core.evaluation.distances import frechet_distance, kernel_distance_of_draws
from n2d3_core.evaluation.engine import Metric, Translated
from n2d3_core.evaluation.estimates import RESAMPLES, Estimate, Statistic, bootstrap
from n2d3_core.media.cache import disk_cached
from n2d3_core.media.extras import import_extra
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.media.tensors import to_tensor
from n2d3_core.media.torch_files import load_weights
from n2d3_core.ops.devices import move_to
from n2d3_core.ops.resizing import bicubic

INCEPTION = "inception_v3.tv_in1k"
STANDARD_FILE = "pt_inception-2015-12-05-6726825d.pth"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"
CLIP = "vit_base_patch32_clip_quickgelu_224.openai"
# Below this, the noise in KID is as large as the gap between methods.
FEWEST_PICTURES = 20
_FRECHET_RESAMPLES = 30  # Each takes a singular value decomposition.


@dataclass
class Realism(Metric[Translated]):
    """`network` takes pictures of `first_size`, or their squares of `side` if that is given.

    Its distances are named as given, and one without a name is left out.
    """

    name: str
    network: Callable[[Tensor], Tensor]
    side: int | None
    device: torch.device
    frechet: str | None = "fid"
    kernel: str | None = "kid"
    first_size: tuple[int, int] = 256, 512
    by_pillow: bool = False
    day: list[Tensor] = field(default_factory=list)

    def features(self, picture: np.ndarray) -> Tensor:
        def compute() -> Tensor:
            small = self._shrink(picture)
            return self.network(bicubic(small, self.side, self.side) if self.side else small)

        return disk_cached(f"{self.name} at {self.side}", [picture], compute)

    def observe_day(self, path: Path, day: np.ndarray) -> None:
        self.day.append(self.features(day))

    def observe(self, seen: Translated) -> Tensor:
        return self.features(seen.result)

    def statistics(self, tallies: Sequence[Tensor]) -> dict[str, Statistic]:
        """Of draws from the results and from the day pictures."""
        require_enough(len(tallies), len(self.day))
        results, day = torch.cat(list(tallies)), torch.cat(self.day)
        distances: dict[str, Statistic] = {}
        if self.frechet:
            distances[self.frechet] = lambda a, b: frechet_distance(results[a], day[b])
        if self.kernel:
            distances[self.kernel] = kernel_distance_of_draws(results, day)
        return distances

    def estimate(self, tallies: Sequence[Tensor]) -> dict[str, Estimate]:
        sizes, fewer = (len(tallies), len(self.day)), {self.frechet: _FRECHET_RESAMPLES}
        return {
            name: bootstrap(distance, *sizes, resamples=fewer.get(name, RESAMPLES))
            for name, distance in self.statistics(tallies).items()
        }

    def protocol(self, tallies: Sequence[Tensor]) -> str:
        height, width = self.first_size
        square = f" and then {self.side} px" if self.side else ""
        return (
            f"{len(tallies)} results against {len(self.day)} day pictures, "
            f"bicubic to {width}x{height}{square}, {self.name}"
        )

    def _shrink(self, picture: np.ndarray) -> Tensor:
        if not self.by_pillow:
            return bicubic(to_tensor(picture).to(self.device), *self.first_size)
        small = Image.fromarray(picture).resize(self.first_size[::-1], Image.Resampling.BICUBIC)
        return to_tensor(np.array(small)).to(self.device)


def inception(device: torch.device, weights: Path | None = None) -> Realism:
    """ImageNet's Inception v3 or, from `STANDARD_FILE`, the standard FID one."""
    if weights is None:
        network = move_to(Pretrained(INCEPTION, num_classes=0), device)
        return Realism(f"timm/{INCEPTION}", network, 299, device)
    library = import_extra("torch_fidelity.feature_extractor_inceptionv3", "evaluate")
    # torch-fidelity would run any code in the file, so it gets a copy of the tensors alone.
    torch.save(load_weights(weights), checked := io.BytesIO())
    checked.seek(0)
    try:
        standard = library.FeatureExtractorInceptionV3("fid", ["2048"], checked)
    except RuntimeError as error:
        raise ModelError(f"{weights}: not the FID Inception weights, {STANDARD_FILE}") from error
    standard.to(device)
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    name = f"FID Inception from {weights.name} (SHA-256 {digest[:8]})"
    # Its own resizing is a part of the standard, and FID is sensitive to it.
    return Realism(name, lambda small: standard((255 * small).round().byte())[0], None, device)


def dinov2(device: torch.device) -> Realism:
    """It never saw ImageNet's labels. It is not independent of a translator trained with it."""
    network = move_to(Pretrained(DINOV2, num_classes=0, img_size=224), device)
    return Realism(f"timm/{DINOV2}", network, 224, device, "fd_dinov2", None)


def clip(device: torch.device) -> Realism:
    """KID's formula on CLIP's projected embeddings. It punishes what Inception forgives."""
    # The file that the enhancer's CLIP comes from, so that one download serves both.
    file = {"hf_hub_filename": "open_clip_model.safetensors"}
    network = move_to(Pretrained(CLIP, pretrained_cfg_overlay=file), device)

    def embed(small: Tensor) -> Tensor:
        embeddings = network(small)
        return F.normalize(embeddings) * math.sqrt(embeddings.shape[1])

    # As in CLIP's own preprocessing. Resizing in floats moves the distance by up to 9%.
    name = "by Pillow in 8 bits, KID's formula on OpenAI's CLIP ViT-B/32"
    return Realism(name, embed, None, device, None, "clip", (224, 224), by_pillow=True)


def require_enough(night: int, day: int) -> None:
    if min(night, day) < FEWEST_PICTURES:
        raise DataError(
            f"FID and KID need {FEWEST_PICTURES} held-out pictures on each side; "
            f"there are {night} night and {day} day."
        )
