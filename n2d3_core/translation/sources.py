"""What a step translates, made from its crops."""

from typing import NamedTuple

import torch
from torch import Tensor

from n2d3_core.augment.camera import vary_camera
from n2d3_core.augment.draws import either, uniform
from n2d3_core.augment.night_pairs import make_pairs
from n2d3_core.augment.night_twins import make_twins
from n2d3_core.augment.recording import draw_bars, record
from n2d3_core.translation.config import TranslatorConfig

_SCENE_SHARE = 0.4
_RECORDED_AGAIN = 0.25


class Sources(NamedTuple):
    """Crops (B, 3, H, W), and masks (B, 1, H, W) of them."""

    night: Tensor
    clean_night: Tensor
    """`night`, before any simulated camera."""
    day: Tensor
    twin: Tensor | None = None
    truth: Tensor | None = None
    """What `twin` should become."""
    sky: Tensor | None = None
    """The sky that was put out in `twin`."""
    bars: Tensor | None = None
    """The letterbox bars that all the crops were given."""


def make_sources(config: TranslatorConfig, crops: list[Tensor], rng: torch.Generator) -> Sources:
    """`crops` are of nights, of days, and perhaps of other scenes by day."""
    night, day, *scenes = crops
    if config.camera_stops:
        night = vary_camera(night, config.camera_stops, rng)
    if not config.twin_weight:
        return Sources(night, night, day)
    truth = torch.where(uniform(day, 1, rng) < _SCENE_SHARE, scenes[0], day) if scenes else day
    if config.twins == "rough":
        twin, sky = make_twins(truth, night, rng)
        return Sources(night, night, day, twin, truth, sky)

    night = night.contiguous()  # Planes, over which masks broadcast several times as fast.
    twin, truth, sky = make_pairs(truth.contiguous(), night, rng)
    again = uniform(night, 1, rng) < _RECORDED_AGAIN
    recorded = either(again, lambda: record(night, night, rng)[0], lambda: night)
    bars, grey = draw_bars(night, rng)
    barred = (torch.where(bars, grey, part) for part in (recorded, night, day, twin, truth))
    return Sources(*barred)._replace(sky=sky * ~bars, bars=bars)
