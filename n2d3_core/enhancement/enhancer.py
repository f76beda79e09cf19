"""Fit the network to one picture, and apply what it found at the picture's own size."""

from collections.abc import Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.optim.adam import adam

from n2d3_core.enhancement import clip_losses, visual_losses
from n2d3_core.enhancement.config import EnhancerConfig
from n2d3_core.enhancement.denoising import denoise
from n2d3_core.enhancement.exposure_estimation import Metering, meter
from n2d3_core.enhancement.network import ImplicitNetwork
from n2d3_core.enhancement.upsampling import fit_to_guide, follow_guide
from n2d3_core.errors import SettingsError
from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.resizing import resize
from n2d3_core.ops.strips import with_enlarged
from n2d3_core.physics.consistency import consistency_loss
from n2d3_core.physics.regions import illuminance
from n2d3_core.physics.signal_prior import standard_prior

_TINY = 1e-6


@without_autocast()
def enhance_pictures(pictures: Tensor, config: EnhancerConfig) -> Tensor:
    """(B, 3, H, W) in [0, 1]. One by one, so that no result depends on its neighbours."""
    results = [Adaptation(picture, config).fit().result() for picture in pictures.split(1)]
    return torch.cat(results) if len(results) > 1 else results[0]


class _Adam:
    """`torch.optim.Adam` loads the compiler, which takes as long as twenty pictures."""

    def __init__(
        self, weights: Sequence[Tensor], learning_rate: float, weight_decay: float
    ) -> None:
        self._weights = list(weights)
        self._means, self._squares = ([torch.zeros_like(w) for w in weights] for _ in range(2))
        self._steps = [weight.new_zeros(()) for weight in weights]
        self._step = partial(
            adam, lr=learning_rate, weight_decay=weight_decay, beta1=0.9, beta2=0.999, eps=1e-8
        )

    def descend(self, loss: Tensor) -> None:
        gradients = list(torch.autograd.grad(loss, self._weights))
        state = self._means, self._squares, list[Tensor](), self._steps
        with torch.no_grad():
            self._step(self._weights, gradients, *state, amsgrad=False, maximize=False, fused=True)


class Adaptation:
    """A fresh network for one picture (1, 3, H, W). It learns even under `no_grad`."""

    @torch.inference_mode(False)
    def __init__(
        self, picture: Tensor, config: EnhancerConfig, kind: type[ImplicitNetwork] = ImplicitNetwork
    ) -> None:
        self.picture, self.config = picture, config
        self.small = resize(picture.detach(), (config.side, config.side)).clone()
        self.value = illuminance(self.small)[0]
        self.network = kind(config.hidden).to(picture.device)
        self.metering: Metering | None = None
        self._shade = torch.ones_like(self.small[:, :1])
        if config.start == "metered":
            self.metering = meter(picture.detach())
            self._shade = resize(self.metering.small_shade, self.value.shape)
            for weight in self.network.last.parameters():
                torch.nn.init.zeros_(weight)
        self._prior = standard_prior(self.small) if config.consistency_weight else None
        self._adam = _Adam(
            list(self.network.parameters()), config.learning_rate, config.weight_decay
        )

    def fit(self) -> "Adaptation":
        for _ in range(self.config.steps):
            self.step()
        return self

    @torch.inference_mode(False)
    @torch.enable_grad()
    def step(self) -> None:
        weighted = [weight * loss for _, weight, loss in self.losses() if weight]
        if weighted:
            self._adam.descend(torch.stack(weighted).sum())

    def losses(self) -> Iterator[tuple[str, float, Tensor]]:
        """Each loss, with its name and weight. The costly ones are left out at weight 0."""
        config, output = self.config, self.network(self.value)
        enhanced = self.relit(self.small, output, self._shade)
        result = illuminance(enhanced)[0]
        if config.objective == "colie":
            light = self.value + output.sigmoid()
            yield "spatial", config.spatial_weight, visual_losses.spatial_loss(light, self.value)
            yield "smoothness", config.smoothness_weight, visual_losses.colie_smoothness_loss(light)
            yield "exposure", config.exposure_weight, visual_losses.colie_exposure_loss(light)
        else:
            exposure = visual_losses.exposure_loss(result, config.curve_a, config.curve_b)
            yield "spatial", config.spatial_weight, visual_losses.spatial_loss(result, self.value)
            yield "smoothness", config.smoothness_weight, visual_losses.smoothness_loss(result)
            yield "exposure", config.exposure_weight, exposure
        yield "sparsity", config.sparsity_weight, result.mean()
        yield "light effect", config.light_effect_weight, visual_losses.light_effect_loss(result)
        if self._prior is not None:
            change = consistency_loss(standard_prior(enhanced), self._prior, config.alpha)
            yield "consistency", config.consistency_weight, change
        if config.clip_weight:
            yield "clip", config.clip_weight, self._clip_loss(enhanced)

    def relit(self, picture: Tensor, output: Tensor, shade: Tensor) -> Tensor:
        """Eq. 1, V̂ = V / (V + f), with hue and saturation kept.

        From a metered start, the output only bends that start's curve.
        """
        if self.metering is None:
            return picture / (illuminance(picture)[:, None] + output.sigmoid() + _TINY)
        return self.metering.expose(picture, output.tanh(), shade)

    def result(self) -> Tensor:
        """Gradients reach the picture through the fitted curve, and not through the fit."""

        def relight(part: Tensor, lines: Tensor, shade: Tensor) -> Tensor:
            return self.relit(part, follow_guide(lines, illuminance(part)[:, None]), shade)

        with torch.no_grad():
            lines = fit_to_guide(self.network(self.value)[None, None], self.value[None, None])
        if not lines.isfinite().all():
            raise SettingsError("The enhancer's fit is not finite. Try a lower learning_rate.")
        result = with_enlarged(relight, self.picture, lines, self._shade)
        # Noise that was not amplified is left alone.
        amplified = 1 - 1 / float(self.metering.gain.max()) if self.metering else 1.0
        if strength := self.config.denoise * amplified:
            clean = denoise(result.detach(), strength)
            # OpenCV has no gradients, so the noise that it removes counts as a constant.
            result = clean + (result - result.detach()) if result.requires_grad else clean
        return result.clamp_(0, 1)

    def _clip_loss(self, enhanced: Tensor) -> Tensor:
        judge = clip_losses.open_judge(enhanced.device)
        if self.config.clip_loss == "push_pull":
            return clip_losses.push_pull_loss(judge.cosines(enhanced))
        return clip_losses.intermediate_loss(judge.cosines(enhanced), judge.logit_scale)
