"""Our losses beside Eq. 17. They give a short run what a long one has to find by itself."""

from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.lamps import find_coloured_lamps, signal_colours
from n2d3_core.ops.filters import block_blur, soft_blur, spread_over

_SIGNAL_KEPT = 0.8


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
    """By how much red and green lamps fall short of most of their colour and brightness.

    A discriminator likes lamps gone, or amber, but a traffic light must say what it said.
    """
    lamps = find_coloured_lamps(night)
    paler = _SIGNAL_KEPT * signal_colours(night) - signal_colours(result)
    dimmer = _SIGNAL_KEPT * night[:, :2] - result[:, :2]
    # Each colour by its own area, or the many tail lights would drown the green ones.
    lost = (lamps * (paler.relu() + dimmer.relu())).mean((0, 2, 3))
    return (lost / (lamps.mean((0, 2, 3)) + 3e-4)).sum()


def scraps_loss(sky_logits: Tensor, visible: Tensor) -> Tensor:
    """Cross-entropy toward sky where nearly all around is sky, and the night shows nothing."""
    around = soft_blur(sky_logits.detach().float().sigmoid(), 0.06)
    amid_sky = ((around - 0.65) / 0.2).clamp(0, 1)
    return (F.softplus(-sky_logits) * amid_sky * (1 - spread_over(visible, sky_logits))).mean()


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
