"""Our losses beside Eq. 17. They give a short run what a long one has to find by itself."""

from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.lamps import find_coloured_lamps
from n2d3_core.ops.filters import block_blur


def twin_loss(restored: Tensor, day: Tensor) -> Tensor:
    """L1 on edges at three scales, and less on values: a twin tells little of the day's light."""
    error = restored - day
    loss = 0.5 * error.abs().mean()
    for _ in range(3):
        loss = loss + error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
        error = F.avg_pool2d(error, 2)
    return loss


def sky_loss(logits: Tensor, sky: Tensor) -> Tensor:
    """Cross-entropy against the sky that was put out in a twin."""
    return F.binary_cross_entropy_with_logits(
        logits, F.adaptive_avg_pool2d(sky, (logits.shape[2], logits.shape[3]))
    )


def signal_loss(result: Tensor, night: Tensor) -> Tensor:
    """L1 between result and night around small, coloured lamps.

    A discriminator likes lamps gone, but a traffic light or a brake light must keep its colour.
    """
    near = find_coloured_lamps(night)
    return (near * (result - night).abs().mean(1, keepdim=True)).mean() / (near.mean() + 0.002)


def tone_loss(result: Tensor, day: Tensor, bands: int = 1) -> Tensor:
    """L1 between mean colours, in this many bands from the top down.

    Features that were made to ignore brightness would leave a dusk.
    """
    rows = (result.mean((0, 3)) - day.mean((0, 3)))[None]
    return F.avg_pool1d(rows, rows.shape[2] // bands).abs().mean()


def colour_loss(restored: Tensor, day: Tensor) -> Tensor:
    """L1 on colour, most where it stands out. A yellow line is too thin for a plain mean."""
    found, true = (part - part.mean(1, keepdim=True) for part in (restored, day))
    stands_out = (true - block_blur(true, 32)).abs().mean(1, keepdim=True)
    return ((found - true).abs() * (1 + 30 * stands_out)).mean()


def bar_loss(result: Tensor, source: Tensor, bars: Tensor) -> Tensor:
    """L1 within letterbox bars, which must stay as they are."""
    return ((result - source).abs() * bars).mean()
