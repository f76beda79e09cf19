"""How far a result is from its night picture. Doing nothing scores best: read it beside KID."""

import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from n2d3_core.evaluation.engine import Mean, Translated
from n2d3_core.media.cache import disk_cached
from n2d3_core.media.extras import import_extra
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.media.tensors import to_tensor
from n2d3_core.media.torch_files import load_weights
from n2d3_core.ops.devices import move_to
from n2d3_core.ops.resizing import bicubic

_VGG = "vgg16.tv_in1k"
_HEIGHT, _WIDTH = 256, 512  # Appendix D.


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
    return _similarity("ssim", "SSIM in Gaussian windows on RGB", structural_similarity, device)


def lpips(device: torch.device) -> Mean[Translated]:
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

    return _similarity("lpips", f"LPIPS 0.1 on timm/{_VGG}", distance, device)
