"""Dark twins: day pictures as a camera would see them in the dark. Their labels stay true."""

import torch
from torch import Tensor

from n2d3_core.augment.batching import one_or_many
from n2d3_core.augment.camera import (
    GAMMA,
    brighten,
    darken,
    gain_between,
    photograph,
)
from n2d3_core.augment.draws import log_uniform, normal, uniform
from n2d3_core.augment.lamps import own_lamps, stray_lamps
from n2d3_core.augment.scene_twins import scene_twins
from n2d3_core.ops.filters import block_blur, spread_over


@one_or_many
def make_dark_twins(
    day: Tensor,
    street_share: float,
    rng: torch.Generator,
    masks: Tensor | None = None,
    least_light: float = 0.01,
) -> Tensor:
    """Street or, given masks, scene twins for that share of a shuffled batch; else sensor twins."""
    even = len(day) - round(street_share * len(day))
    twins = [sensor_twins(day[:even], rng, least_light)] if even else []
    if len(streets := day[even:]):
        twins.append(
            street_twins(streets, rng) if masks is None else scene_twins(streets, masks[even:], rng)
        )
    return torch.cat(twins)


@one_or_many
def sensor_twins(day: Tensor, rng: torch.Generator, least_light: float = 0.01) -> Tensor:
    """UniPrior's twins: 1% to 10% of the light everywhere, and a sensor's noise."""
    light = least_light + 9 * least_light * uniform(day, 1, rng)
    return darken(day, light, log_uniform(day, 1e-4, 0.012, rng), rng)


@one_or_many
def street_twins(day: Tensor, rng: torch.Generator) -> Tensor:
    """Ours: hard, uneven, warm light; lamps that bloom; and the blur of a long exposure."""
    warmth, green, unevenness, hardness, blurred = uniform(day, 5, rng).split(1, 1)
    warmth = 0.9 * warmth - 0.15
    cast = torch.cat([warmth, 0.3 * green - 0.2, -warmth], 1).exp()
    field = spread_over(1.2 * unevenness * normal(day, (1, 3, 3), rng), day).exp()
    lit = (day + 0.02) ** (GAMMA * (0.9 + 0.7 * hardness)) * cast * field
    lit = lit / lit.mean((1, 2, 3), keepdim=True) * log_uniform(day, 0.002, 0.1, rng)

    glowing = own_lamps(day, rng) + stray_lamps(day, rng)
    scene = lit + glowing + 0.15 * glowing.mean(1, keepdim=True)  # Lamps' cores burn to white.
    return photograph(scene.lerp(block_blur(scene, 3), blurred), 3e-5, rng)


@one_or_many
def brighten_some(twins: Tensor, share: float, rng: torch.Generator) -> Tensor:
    """Ours: expose that share of the twins well again, as an enhancer or a night mode would."""
    chosen, level = uniform(twins, 2, rng).split(1, 1)
    gain = gain_between(twins.mean((1, 2, 3), keepdim=True) + 1e-3, 0.3 + 0.35 * level)
    return brighten(twins, gain.where(chosen < share, 1))
