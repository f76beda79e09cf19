"""How far a result is from its night picture, or from a fixed camera's real day.

Against the night, doing nothing scores best: read it beside KID.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.layout import NightAndDay
from n2d3_core.evaluation.engine import Mean, Metric, Translated
from n2d3_core.evaluation.estimates import Statistic
from n2d3_core.media.cache import disk_cached
from n2d3_core.media.extras import import_extra
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.media.tensors import to_array, to_tensor
from n2d3_core.media.torch_files import load_weights
from n2d3_core.ops.devices import move_to
from n2d3_core.ops.resizing import bicubic

_VGG = "vgg16.tv_in1k"
_HEIGHT, _WIDTH = 256, 512  # Appendix D.
_WEBCAM_WIDTH = 384
LPIPS = f"LPIPS 0.1 on timm/{_VGG}"
SSIM = "SSIM in Gaussian windows on RGB"


def _similarity(
    name: str, method: str, compare: Callable[[Tensor, Tensor], Tensor], device: torch.device
) -> Mean[Translated]:
    def measure(seen: Translated) -> float:
        pair = [seen.night, seen.result]
        small = (bicubic(to_tensor(picture).to(device), _HEIGHT, _WIDTH) for picture in pair)
        return float(disk_cached(f"{method} at {_WIDTH}", pair, lambda: compare(*small)))

    protocol = f"{{count}} results against their night at {_WIDTH}x{_HEIGHT}, {method}"
    return Mean(name, measure, protocol)


def structural_similarity(first: Tensor, second: Tensor) -> Tensor:
    """The mean SSIM of pictures in [0, 1], in Gaussian windows."""
    library = import_extra("torchmetrics.functional.image", "evaluate")
    value: Tensor = library.structural_similarity_index_measure(first, second, data_range=1.0)
    return value


def ssim(device: torch.device) -> Mean[Translated]:
    import_extra("torchmetrics", "evaluate")
    return _similarity("ssim", SSIM, structural_similarity, device)


def lpips(device: torch.device) -> Mean[Translated]:
    return _similarity("lpips", LPIPS, load_lpips(device), device)


def load_lpips(device: torch.device) -> Callable[[Tensor, Tensor], Tensor]:
    library = import_extra("lpips", "evaluate")
    with warnings.catch_warnings(action="ignore"):  # It calls torchvision in an outdated way.
        network = library.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    # The package cannot read its own weights: they are in PyTorch's old format.
    heads = load_weights(Path(library.__file__).parent / "weights" / "v0.1" / "vgg.pth")
    network.load_state_dict(heads, strict=False)
    # The same weights as torchvision's, from the hub that all our other networks come from.
    trunk = Pretrained(_VGG).network.state_dict()
    network.net.load_state_dict(
        {key: trunk[f"features.{key.split('.', 1)[1]}"] for key in network.net.state_dict()}
    )
    network = move_to(network, device)

    def distance(first: Tensor, second: Tensor) -> Tensor:
        same = torch.equal(first, second)
        return torch.zeros(()) if same else network(first, second, normalize=True).mean()

    return distance


class WebcamLpips(Metric[Translated]):
    """LPIPS to the per-pixel median of the same camera's days. Every camera weighs the same."""

    def __init__(self, cameras: Mapping[str, NightAndDay], device: torch.device) -> None:
        self._cameras, self._device, self._distance = cameras, device, load_lpips(device)
        self._camera_of = {path: name for name, own in cameras.items() for path in own.night}
        self._days: dict[Path, np.ndarray] = {}
        self._median = cache(self._median_day)

    def observe_day(self, path: Path, day: np.ndarray) -> None:
        self._days[path] = _shrink(day)

    def observe(self, seen: Translated) -> tuple[str, float] | None:
        camera = self._camera_of[seen.path]
        if (day := self._median(camera)) is None:
            return None
        pair = [_shrink(seen.result), day]
        tensors = (to_tensor(picture).to(self._device) for picture in pair)
        return camera, float(disk_cached(LPIPS, pair, lambda: self._distance(*tensors)))

    def statistics(self, tallies: Sequence[tuple[str, float]]) -> dict[str, Statistic]:
        cameras, distances = map(np.array, zip(*tallies, strict=True))

        def by_camera(chosen: Tensor) -> float:
            drawn, values = cameras[chosen.numpy()], distances[chosen.numpy()]
            return float(np.mean([values[drawn == camera].mean() for camera in np.unique(drawn)]))

        return {"webcam_lpips": by_camera}

    def protocol(self, tallies: Sequence[tuple[str, float]]) -> str:
        return (
            f"{len(tallies)} results against their camera's median day at "
            f"{_WEBCAM_WIDTH}x{_HEIGHT}, mean of {len(dict(tallies))} cameras, {LPIPS}"
        )

    def _median_day(self, camera: str) -> np.ndarray | None:
        days = [self._days[path] for path in self._cameras[camera].day if path in self._days]
        return np.median(days, 0).round().astype(np.uint8) if days else None


def _shrink(picture: np.ndarray) -> np.ndarray:
    return to_array(bicubic(to_tensor(picture), _HEIGHT, _WEBCAM_WIDTH))[0]
