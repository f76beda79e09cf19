"""Do the results look like day? Distances to real day pictures, in a network's features."""

import hashlib
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from n2d3_core.errors import DataError, ModelError
from n2d3_core.evaluation.distances import frechet_distance, kernel_distance_of_draws
from n2d3_core.evaluation.estimates import Estimate, bootstrap
from n2d3_core.media.cache import remembered
from n2d3_core.media.extras import import_extra
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.media.tensors import to_tensor
from n2d3_core.media.torch_files import load_weights
from n2d3_core.ops.devices import move_to
from n2d3_core.ops.resizing import bicubic

INCEPTION = "inception_v3.tv_in1k"
STANDARD_FILE = "pt_inception-2015-12-05-6726825d.pth"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"
# Below this, the noise in KID is as large as the gap between methods.
FEWEST_PICTURES = 20
_FRECHET_RESAMPLES = 30  # Each takes a singular value decomposition.


@dataclass(frozen=True)
class Extractor:
    """`network` takes squares of `side`, or resizes by itself. Its distances are named as given."""

    name: str
    network: Callable[[Tensor], Tensor]
    side: int | None
    device: torch.device
    frechet: str = "fid"
    kernel: str | None = "kid"

    def features(self, picture: np.ndarray) -> Tensor:
        def compute() -> Tensor:
            small = bicubic(to_tensor(picture).to(self.device), 256, 512)
            return self.network(bicubic(small, self.side, self.side) if self.side else small)

        return remembered(f"{self.name} at {self.side}", [picture], compute)


def inception(device: torch.device, weights: Path | None = None) -> Extractor:
    """ImageNet's Inception v3 or, from `STANDARD_FILE`, the standard FID one."""
    if weights is None:
        network = move_to(Pretrained(INCEPTION, num_classes=0), device)
        return Extractor(f"timm/{INCEPTION}", network, 299, device)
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
    return Extractor(name, lambda small: standard((255 * small).round().byte())[0], None, device)


def dinov2(device: torch.device) -> Extractor:
    """No critic of ours is this network, and it never saw ImageNet's labels."""
    network = move_to(Pretrained(DINOV2, num_classes=0, img_size=224), device)
    return Extractor(f"timm/{DINOV2}", network, 224, device, "fd_dinov2", None)


class Realism:
    def __init__(self, extractor: Extractor, day: Iterable[tuple[Path, np.ndarray]]) -> None:
        self._extractor = extractor
        self._day = [extractor.features(picture) for _, picture in day]

    def observe(self, path: Path, night: np.ndarray, result: np.ndarray) -> Tensor:
        return self._extractor.features(result)

    def estimate(self, observed: Sequence[Tensor]) -> dict[str, tuple[Estimate, str]]:
        extractor, sizes = self._extractor, (len(observed), len(self._day))
        require_enough(*sizes)
        results, day = torch.cat(list(observed)), torch.cat(self._day)
        estimates = {
            extractor.frechet: bootstrap(
                lambda a, b: frechet_distance(results[a], day[b]),
                *sizes,
                resamples=_FRECHET_RESAMPLES,
            )
        }
        if extractor.kernel:
            estimates[extractor.kernel] = bootstrap(kernel_distance_of_draws(results, day), *sizes)
        square = f" and then {extractor.side} px" if extractor.side else ""
        protocol = (
            f"{sizes[0]} results against {sizes[1]} day pictures, bicubic to 512x256{square}, "
            f"{extractor.name}"
        )
        return {name: (estimate, protocol) for name, estimate in estimates.items()}


def require_enough(night: int, day: int) -> None:
    if min(night, day) < FEWEST_PICTURES:
        raise DataError(
            f"FID and KID need {FEWEST_PICTURES} held-out pictures on each side; "
            f"there are {night} night and {day} day."
        )
