"""One training step of N2D3 (Eq. 17), for both presets."""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from n2d3_core.augment.camera import vary_camera
from n2d3_core.augment.night_twins import make_twins
from n2d3_core.ops.devices import move_to, send
from n2d3_core.physics.regions import disentangle_regions, illuminance_regions
from n2d3_core.training.losses import Loss, distinct, weighted_sum
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.degnce import ProjectionHead, degnce_loss
from n2d3_core.translation.discriminators import PatchGAN, ProjectedDiscriminator, glimpses
from n2d3_core.translation.losses.adversarial import discriminator_loss, generator_loss
from n2d3_core.translation.losses.guidance import signal_loss, sky_loss, tone_loss, twin_loss
from n2d3_core.translation.losses.moments import MeanMatching
from n2d3_core.translation.outputs import GeneratorPass, TranslationOutputs
from n2d3_core.translation.translator_files import build_generator

_MATCHED_STAGES = 2
_EARLY_STEPS = 150


class TranslationStep:
    """The networks, optimisers and losses of a run. `losses` are added to those of the config.

    `averaged` becomes the model: the EMA of the generator or, at a decay of 0, the generator.
    """

    def __init__(
        self,
        config: TranslatorConfig,
        device: torch.device,
        bfloat16: bool,
        losses: Sequence[Loss[TranslationOutputs]] = (),
    ) -> None:
        self.config, self.device = config, device
        self.autocast = torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)
        self.losses = distinct(*self._own_losses(), *losses)

        self.generator = self.averaged = build_generator(config)
        self.heads = [ProjectionHead(channels) for channels in self.generator.contrasted_channels]
        self.discriminators, self.moments = nn.ModuleList(), nn.ModuleList()
        width = config.critic_width
        if config.critic != "patchgan":
            first = ProjectedDiscriminator(config.critic, width, device, bfloat16)
            self.discriminators.append(first)
        if config.late_share:
            late = ProjectedDiscriminator(config.late_critic, width, device, bfloat16)
            self.discriminators.append(late)
            self.moments.extend(map(MeanMatching, late.channels[-_MATCHED_STAGES:]))
        if config.critic == "patchgan":  # Last, as the order decides what a seed gives.
            self.discriminators.insert(0, PatchGAN(width))

        self.networks = nn.ModuleDict(  # Under the names that checkpoints have.
            {
                "generator": self.generator,
                "heads": nn.ModuleList(self.heads),
                "critics": self.discriminators,
                "moments": self.moments,
            }
        )
        if config.averaging:
            self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
            self.networks["averaged"] = self.averaged
        else:
            self.networks.register_load_state_dict_pre_hook(_drop_ema)
        move_to(self.networks, device)
        self.optimisers = {
            "generator": self._adam(self.generator, *self.heads),
            "critic": self._adam(self.discriminators),
        }

    def _own_losses(self) -> list[Loss[TranslationOutputs]]:
        config = self.config
        return [
            Loss("adversarial", 1.0, lambda out: generator_loss(out.scores)),
            Loss("degnce", config.degnce_weight, lambda out: self._degnce(out, "night")),
            Loss("moments", config.moments_weight, self._moments),
            Loss("identity", config.identity_weight, lambda out: self._degnce(out, "day")),
            Loss("twin", config.twin_weight, _twin),
            Loss("sky", config.twin_weight / 2, _sky),
            Loss(
                "signal", config.signal_weight, lambda out: signal_loss(out.translated, out.night)
            ),
            Loss("tone", config.tone_weight, lambda out: tone_loss(out.translated, out.day)),
        ]

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """Update the discriminator, then the generator. Returns each term before weighting."""
        config = self.config
        night, day = (send(pictures, self.device) for pictures in batch)
        if config.camera_stops:
            night = vary_camera(night, config.camera_stops, rng)
        sources, twin_sky = {"night": night}, None
        if config.identity_weight:
            sources["day"] = day
        if config.twin_weight:
            sources["twin"], twin_sky = make_twins(day, night, rng)
        passes = self._generate(sources, early=index < _EARLY_STEPS)
        translated = passes["night"].result

        late = bool(config.late_share) and spent >= 1 - config.late_share
        discriminator = self.discriminators[1 if late else 0]
        real, fake = [day], [translated]
        if isinstance(discriminator, ProjectedDiscriminator):
            seen = (day, translated) if late else glimpses((day, translated), index, rng)
            with self.autocast:
                real += discriminator.project(seen[0])
                fake += discriminator.project(seen[1])
        logged = {"discriminator": self._update_discriminator(discriminator, real, fake)}

        with self.autocast:
            scores = discriminator.requires_grad_(False).eval()(fake)
        late_features = list(zip(real[1:], fake[1:], strict=True)) if late else []
        total, terms = weighted_sum(
            self.losses,
            TranslationOutputs(
                night, day, translated, scores, passes, twin_sky, late_features, rng
            ),
        )
        self._descend("generator", total)
        if config.averaging:
            self._update_ema(index)
        return logged | terms

    def compile(self) -> None:
        """Each part in place, so that checkpoints keep their names."""
        for part in (*self.generator.children(), *self.discriminators):
            for network in part if isinstance(part, nn.ModuleList) else [part]:
                network.compile()

    def _generate(self, sources: dict[str, Tensor], early: bool) -> dict[str, GeneratorPass]:
        """All sources go through the generator as one batch."""
        crops = torch.cat(list(sources.values())).contiguous(memory_format=torch.channels_last)
        with self.autocast:
            features = self.generator.encode(crops)
            results, sky = self.generator.decode(crops, features, early)
        passes, size = {}, len(sources["night"])
        for place, name in enumerate(sources):
            part = slice(place * size, (place + 1) * size)
            layers = [layer[part] for layer in features]
            passes[name] = GeneratorPass(
                crops[part], layers, results[part], sky if sky is None else sky[part]
            )
        return passes

    def _update_discriminator(
        self, discriminator: nn.Module, real: list[Tensor], fake: list[Tensor]
    ) -> Tensor:
        with self.autocast:
            both = [torch.cat([a, b.detach()]) for a, b in zip(real, fake, strict=True)]
            scores = discriminator.requires_grad_(True).train()(both)
        loss = discriminator_loss(*zip(*(score.chunk(2) for score in scores), strict=True))
        self._descend("critic", loss)
        return loss.detach()

    def _degnce(self, outputs: TranslationOutputs, name: str) -> Tensor:
        config = self.config
        source, source_features, result, _ = outputs.passes[name]
        match config.regions:
            case "full":
                regions = disentangle_regions(source)
            case "illuminance":
                regions = illuminance_regions(source)
            case "none":
                regions = torch.zeros_like(source[:, 0], dtype=torch.uint8)
        with self.autocast:
            result_features = self.generator.encode(result)
        return degnce_loss(
            result_features[-len(self.heads) :],
            source_features[-len(self.heads) :],
            self.heads,
            regions,
            outputs.rng,
            config.patches,
            config.reweighting,
            config.temperature,
        )

    def _moments(self, outputs: TranslationOutputs) -> Tensor | None:
        if not outputs.late_features:
            return None
        stages = zip(self.moments, outputs.late_features[-_MATCHED_STAGES:], strict=True)
        return torch.stack([matching(*features) for matching, features in stages]).sum()

    def _descend(self, name: str, loss: Tensor) -> None:
        loss.backward()
        self.optimisers[name].step()
        self.optimisers[name].zero_grad()

    def _update_ema(self, index: int) -> None:
        # A short memory at first, so that brief runs do not end near their random start.
        update = get_ema_multi_avg_fn(min(self.config.averaging, index / (index + 10)))
        update(list(self.averaged.parameters()), list(self.generator.parameters()), index)

    def _adam(self, *networks: nn.Module) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.Adam(
            [weight for network in networks for weight in network.parameters()],
            config.learning_rate,
            (config.beta1, config.beta2),
            weight_decay=config.weight_decay,
            fused=True,
        )


def _twin(outputs: TranslationOutputs) -> Tensor:
    return twin_loss(outputs.passes["twin"].result, outputs.day)


def _sky(outputs: TranslationOutputs) -> Tensor | None:
    logits, sky = outputs.passes["twin"].sky_logits, outputs.twin_sky
    return None if logits is None or sky is None else sky_loss(logits, sky)


def _drop_ema(networks: nn.Module, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Stored checkpoints may hold an EMA of decay 0, which is a copy of the generator."""
    for name in [name for name in weights if name.startswith(f"{prefix}averaged.")]:
        del weights[name]
