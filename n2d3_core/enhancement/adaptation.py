"""Test-time adaptation: fit a network to one picture, and apply it at the picture's own size."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from n2d3_core.augment.camera import GAMMA
from n2d3_core.enhancement.config import EnhancerConfig
from n2d3_core.enhancement.denoising import denoise
from n2d3_core.enhancement.exposure_estimation import Exposure, estimate_exposure
from n2d3_core.enhancement.losses import clip, visual
from n2d3_core.enhancement.network import ImplicitNetwork
from n2d3_core.enhancement.tone_curve import apply_curve
from n2d3_core.enhancement.upsampling import fit_to_guide, follow_guide
from n2d3_core.errors import SettingsError
from n2d3_core.ops.adam import QuickAdam
from n2d3_core.ops.resizing import resize
from n2d3_core.ops.strips import with_enlarged
from n2d3_core.physics.consistency import consistency_loss
from n2d3_core.physics.regions import illuminance
from n2d3_core.physics.signal_prior import standard_prior
from n2d3_core.training.losses import Loss, weighted_sum

_TINY = 1e-6


class EnhancerOutputs(NamedTuple):
    """The `enhanced` square and its V̂, `value`. `light` is V + f for CoLIE, and else V̂ again."""

    enhanced: Tensor
    value: Tensor
    light: Tensor


class Adaptation:
    """A fresh network for one picture (1, 3, H, W). It learns even under `no_grad`.

    Given the learnt meter's `curve`, it starts from that.
    """

    @torch.inference_mode(False)
    def __init__(
        self, picture: Tensor, config: EnhancerConfig, curve: Tensor | None = None
    ) -> None:
        self.picture, self.config = picture, config
        self._curve = curve if curve is None else curve.clone()
        self.small = resize(picture.detach(), (config.side, config.side)).clone()
        self.value = illuminance(self.small)[0]
        self.network = ImplicitNetwork(config.hidden).to(picture.device)
        self.exposure: Exposure | None = None
        self._shade = torch.ones_like(self.small[:, :1])
        if config.start == "metered":
            self.exposure = estimate_exposure(picture.detach())
            self._shade = resize(self.exposure.small_shade, self.value.shape)
        if config.start != "random":
            for weight in self.network.last.parameters():
                torch.nn.init.zeros_(weight)
        self.losses = _losses(config, self.small, self.value)
        self._adam = QuickAdam(self.network.parameters(), config.learning_rate, config.weight_decay)

    @torch.inference_mode(False)
    @torch.enable_grad()
    def fit(self) -> Self:
        if any(loss.weight for loss in self.losses):
            for _ in range(self.config.steps):
                self._adam.descend(self.objective())
        return self

    def objective(self) -> Tensor:
        """Eq. U6, for the network as it is."""
        output = self.network(self.value)
        enhanced = self._relight(self.small, output, self._shade)
        value = illuminance(enhanced)[0]
        light = self.value + output.sigmoid() if self.config.objective == "colie" else value
        return weighted_sum(self.losses, EnhancerOutputs(enhanced, value, light))[0]

    def result(self) -> Tensor:
        """Gradients reach the picture through the fitted curve, and not through the fit."""

        def at_full_size(part: Tensor, lines: Tensor, shade: Tensor) -> Tensor:
            return self._relight(part, follow_guide(lines, illuminance(part)[:, None]), shade)

        with torch.no_grad():
            lines = fit_to_guide(self.network(self.value)[None, None], self.value[None, None])
        if not lines.isfinite().all():
            raise SettingsError("The enhancer's fit is not finite. Try a lower learning_rate.")
        result = with_enlarged(at_full_size, self.picture, lines, self._shade)
        # Noise that was not amplified is left alone.
        amplified = 1 - 1 / float(self.exposure.gain.max()) if self.exposure else 1.0
        if self._curve is None and (strength := self.config.denoise * amplified):
            result = denoise(result, strength)
        return result.clamp_(0, 1)

    def _relight(self, picture: Tensor, output: Tensor, shade: Tensor) -> Tensor:
        """Eq. 1, V̂ = V / (V + f), with hue and saturation kept.

        With an estimated exposure or a learnt curve, the output only bends that.
        """
        if self._curve is not None:
            bent = picture * torch.exp2(output.tanh() * self._curve[:, :1] / GAMMA)
            return apply_curve(bent.clamp(max=1), self._curve)
        if self.exposure is None:
            return picture / (illuminance(picture)[:, None] + output.sigmoid() + _TINY)
        return self.exposure.apply(picture, output.tanh(), shade)


def _losses(config: EnhancerConfig, small: Tensor, value: Tensor) -> list[Loss[EnhancerOutputs]]:
    """For the square `small`, whose V is `value`."""
    colie = config.objective == "colie"
    smoothness = visual.colie_smoothness_loss if colie else visual.smoothness_loss
    prior = standard_prior(small) if config.consistency_weight else None

    def exposure(out: EnhancerOutputs) -> Tensor:
        if colie:
            return visual.colie_exposure_loss(out.light)
        return visual.exposure_loss(out.light, config.curve_a, config.curve_b)

    def light_effect(out: EnhancerOutputs) -> Tensor:
        return visual.light_effect_loss(out.value)

    def consistency(out: EnhancerOutputs) -> Tensor | None:
        if prior is None:
            return None
        return consistency_loss(standard_prior(out.enhanced), prior, config.alpha)

    def prompted(out: EnhancerOutputs) -> Tensor:
        scorer = clip.load_scorer(small.device)
        if config.clip_loss == "push_pull":
            return clip.push_pull_loss(scorer.cosines(out.enhanced))
        return clip.intermediate_loss(scorer.cosines(out.enhanced), scorer.logit_scale)

    return [
        Loss("spatial", config.spatial_weight, lambda out: visual.spatial_loss(out.light, value)),
        Loss("smoothness", config.smoothness_weight, lambda out: smoothness(out.light)),
        Loss("exposure", config.exposure_weight, exposure),
        Loss("sparsity", config.sparsity_weight, lambda out: out.value.mean()),
        Loss("light_effect", config.light_effect_weight, light_effect),
        Loss("consistency", config.consistency_weight, consistency),
        Loss("clip", config.clip_weight, prompted),
    ]
