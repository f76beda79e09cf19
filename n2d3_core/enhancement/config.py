"""The settings of the enhancer, and its presets."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Annotated, Any, Literal

from msgspec import Meta

from n2d3_core.training.settings import Positive, Weight, checked_fields, convert, refuse_unknown

Preset = Literal["learnt", "fast", "paper", "colie"]


@dataclass(frozen=True)
class EnhancerConfig:
    """How a picture is enhanced. The defaults are the supplement's."""

    objective: Literal["uniprior", "colie"] = "uniprior"
    """CoLIE's spatial, smoothness and exposure terms act on V + f, and UniPrior's on the result."""
    start: Literal["random", "metered", "learnt"] = "random"
    """Start from random weights, from a curve that a rule chooses, or from the learnt meter's."""
    stops: Annotated[float, Meta(ge=-5, le=5)] = 0.0
    """Expose the result this many stops brighter, or below 0 darker."""
    steps: Annotated[int, Meta(ge=0, le=10_000)] = 5
    """Adam's steps on each picture."""
    learning_rate: Positive = 1e-5
    """Adam's step."""
    weight_decay: Weight = 0.0
    """Added to the gradient, as in Adam and not as in AdamW."""
    side: Annotated[int, Meta(ge=16, le=1024, multiple_of=16)] = 256
    """The picture is fitted as a square of this side."""
    hidden: Annotated[int, Meta(ge=2, le=1024, multiple_of=2)] = 256
    """Width of the network."""
    spatial_weight: Weight = 1.0
    """Weight of staying near the input."""
    smoothness_weight: Weight = 20.0
    """Weight of total variation."""
    exposure_weight: Weight = 10.0
    """Weight of the exposure loss."""
    sparsity_weight: Weight = 1.0
    """Weight of the result's mean."""
    clip_weight: Weight = 0.1
    """Weight of the CLIP loss. Above 0, it downloads CLIP ViT-B/32."""
    clip_loss: Literal["intermediate", "push_pull"] = "intermediate"
    """Be equally far from all prompts, or near the day's and far from the night's."""
    consistency_weight: Weight = 1.0
    """Weight of keeping the input's signal prior."""
    alpha: Annotated[float, Meta(gt=0, le=1)] = 0.9
    """The consistency loss leaves out the errors above this quantile."""
    light_effect_weight: Weight = 0.01
    """Weight of the share of over-exposed pixels."""
    curve_a: Annotated[float, Meta(gt=0, le=1)] = 0.5
    """The level that the exposure curve leaves as it is."""
    curve_b: Annotated[float, Meta(ge=0, le=1)] = 0.3
    """The level that the exposure curve takes black to."""
    denoise: Annotated[float, Meta(ge=0, le=10)] = 0.0
    """Strength of noise removal. 1 suits most pictures, and 0 leaves the noise."""

    @property
    def is_light(self) -> bool:
        """Whether a fit needs only megabytes."""
        return not self.clip_weight and self.side**2 * self.hidden <= 2**20


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {},
    "colie": {
        "objective": "colie",
        "steps": 100,
        "weight_decay": 3e-4,
        "exposure_weight": 8.0,
        "sparsity_weight": 5.0,
        "clip_weight": 0.0,
        "consistency_weight": 0.0,
        "light_effect_weight": 0.0,
    },
    "fast": {
        "start": "metered",
        "learning_rate": 2e-4,
        "side": 64,
        "hidden": 32,
        "spatial_weight": 0.0,
        "smoothness_weight": 0.0,
        "sparsity_weight": 0.0,
        "clip_weight": 0.0,
        "consistency_weight": 0.0,
        "light_effect_weight": 1.0,
        "denoise": 1.0,
    },
}
PRESETS["learnt"] = PRESETS["fast"] | {"start": "learnt", "steps": 0}


def choose_config(preset: str, changes: Mapping[str, object]) -> EnhancerConfig:
    """A preset with some settings changed. None changes nothing."""
    refuse_unknown(changes, [field.name for field in fields(EnhancerConfig)])
    chosen = PRESETS[convert("preset", preset, Preset)]
    return EnhancerConfig(**chosen | checked_fields(EnhancerConfig, changes))
