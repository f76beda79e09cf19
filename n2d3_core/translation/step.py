"""One training step of N2D3 (Eq. 17), for every preset."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from n2d3_core.ops.devices import move_to, send
from n2d3_core.ops.muon import Muon
from n2d3_core.ops.resizing import shrunk
from n2d3_core.physics.regions import disentangle_regions, illuminance_regions
from n2d3_core.training.losses import Loss, distinct, weighted_sum
from n2d3_core.translation.config import TranslatorConfig, networks_in
from n2d3_core.translation.degnce import ProjectionHead, degnce_loss
from n2d3_core.translation.discriminators import PatchGAN, ProjectedDiscriminator
from n2d3_core.translation.feature_guides import ContentGuide, PerceptualGuide
from n2d3_core.translation.losses.adversarial import discriminator_loss, generator_loss
from n2d3_core.translation.losses.moments import MeanMatching
from n2d3_core.translation.outputs import GeneratorPass, TranslationOutputs
from n2d3_core.translation.pixel_guides import pixel_guides
from n2d3_core.translation.sources import make_sources
from n2d3_core.translation.translator_files import build_generator
from n2d3_core.translation.views import glimpses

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
        self._pixel_guides = pixel_guides(config)
        self.losses = distinct(*self._own_losses(), *losses)

        self.generator = self.averaged = build_generator(config)
        self.heads = [ProjectionHead(channels) for channels in self.generator.contrasted_channels]
        self.discriminators, self.moments = nn.ModuleList(), nn.ModuleList()
        width = config.critic_width
        has_its_turn = config.warm_up + config.late_share <= 1
        if has_its_turn and config.critic != "patchgan":
            first = ProjectedDiscriminator(networks_in(config.critic), width, device, bfloat16)
            self.discriminators.append(first)
        if config.late_share:
            late = ProjectedDiscriminator(networks_in(config.late_critic), width, device, bfloat16)
            self.discriminators.append(late)
            self.moments.extend(map(MeanMatching, _matched(late.channels)))
        if has_its_turn and config.critic == "patchgan":  # Last, as order decides what seeds give.
            self.discriminators.insert(0, PatchGAN(width))
        self.guides = nn.ModuleDict()
        if config.content_weight:
            channels = self.generator.contrasted_channels[-1]
            self.guides["content"] = ContentGuide(channels, device, bfloat16)
        if config.perceptual_weight:
            self._perceptual = PerceptualGuide(device, bfloat16)

        self.networks = nn.ModuleDict(  # Under the names that checkpoints have.
            {
                "generator": self.generator,
                "heads": nn.ModuleList(self.heads),
                "critics": self.discriminators,
                "moments": self.moments,
                "guides": self.guides,
            }
        )
        if config.averaging:
            self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
            self.networks["averaged"] = self.averaged
        else:
            self.networks.register_load_state_dict_pre_hook(_drop_ema)
        move_to(self.networks, device)
        own = [w for part in (self.generator, *self.heads, self.guides) for w in part.parameters()]
        hidden = self.generator.hidden_weights() if config.muon else []
        self.optimisers = {
            "generator": self._adam([w for w in own if not any(w is h for h in hidden)]),
            "critic": self._adam(list(self.discriminators.parameters())),
        }
        if hidden:
            self.optimisers["hidden"] = Muon(hidden, config.learning_rate)

    def _own_losses(self) -> list[Loss[TranslationOutputs]]:
        config = self.config
        return [
            Loss("adversarial", 1.0, lambda out: generator_loss(out.scores)),
            Loss("degnce", config.degnce_weight, lambda out: self._degnce(out, "night")),
            Loss("moments", config.moments_weight, self._moments),
            Loss("identity", config.identity_weight, lambda out: self._degnce(out, "day")),
            *self._pixel_guides,
            Loss("content", config.content_weight, lambda out: self.guides["content"](out)),
            Loss("perceptual", config.perceptual_weight, lambda out: self._perceptual(out)),
        ]

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """Update the discriminator, then the generator. Returns each term before weighting.

        `batch` holds crops of nights, of days and perhaps of other scenes, as floats or uint8.
        """
        config = self.config
        sent = (send(pictures, self.device) for pictures in batch)
        crops = [part if part.is_floating_point() else part / 255 for part in sent]
        sources = make_sources(config, crops, rng)
        night, day = sources.night, sources.day
        inputs = {"night": night} | ({"day": day} if config.identity_weight else {})
        if sources.twin is not None:
            inputs["twin"] = sources.twin
        passes = self._generate(inputs, early=index < _EARLY_STEPS)
        translated = passes["night"].result
        outputs = TranslationOutputs(
            night, day, translated, [], passes, sources, config.shrink, [], rng
        )

        # A discriminator that meets a dark sky only makes a better night of it.
        logged, losses = {}, self._pixel_guides
        if spent >= config.warm_up:
            logged["discriminator"], outputs = self._judge(outputs, index, spent)
            losses = self.losses
        total, terms = weighted_sum(losses, outputs)
        self._descend(total, *(name for name in self.optimisers if name != "critic"))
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

    def _judge(
        self, outputs: TranslationOutputs, index: int, spent: float
    ) -> tuple[Tensor, TranslationOutputs]:
        """Update the discriminator. Returns its loss, and the outputs with what it now says."""
        config, day, translated = self.config, outputs.day, outputs.translated
        late = bool(config.late_share) and spent >= 1 - config.late_share
        discriminator = self.discriminators[-1 if late else 0]
        real, fake = [day], [translated]
        if isinstance(discriminator, ProjectedDiscriminator):
            seen = [day, translated]
            if config.shrink > 1:
                seen = list(map(outputs.views, seen))
            elif not late:
                seen = glimpses(seen, index, outputs.rng)
            with self.autocast:
                real += discriminator.project(seen[0])
                fake += discriminator.project(seen[1])
        loss = self._update_discriminator(discriminator, real, fake)
        with self.autocast:
            scores = discriminator.requires_grad_(False).eval()(fake)
        late_features = list(zip(real[1:], fake[1:], strict=True)) if late else []
        return loss, replace(outputs, scores=scores, late_features=late_features)

    def _update_discriminator(
        self, discriminator: nn.Module, real: list[Tensor], fake: list[Tensor]
    ) -> Tensor:
        with self.autocast:
            both = [torch.cat([a, b.detach()]) for a, b in zip(real, fake, strict=True)]
            scores = discriminator.requires_grad_(True).train()(both)
        loss = discriminator_loss(*zip(*(score.chunk(2) for score in scores), strict=True))
        self._descend(loss, "critic")
        return loss.detach()

    def _degnce(self, outputs: TranslationOutputs, name: str) -> Tensor:
        config = self.config
        source, source_features, result, _ = outputs.passes[name]
        source = shrunk(source, config.shrink)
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
        stages = zip(self.moments, _matched(outputs.late_features), strict=True)
        return torch.stack([matching(*features) for matching, features in stages]).sum()

    def _descend(self, loss: Tensor, *names: str) -> None:
        loss.backward()
        for name in names:
            self.optimisers[name].step()
            self.optimisers[name].zero_grad()

    def _update_ema(self, index: int) -> None:
        # A short memory at first, so that brief runs do not end near their random start.
        update = get_ema_multi_avg_fn(min(self.config.averaging, index / (index + 10)))
        update(list(self.averaged.parameters()), list(self.generator.parameters()), index)

    def _adam(self, weights: Sequence[Tensor]) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.Adam(
            weights,
            config.learning_rate,
            (config.beta1, config.beta2),
            weight_decay=config.weight_decay,
            fused=True,
        )


def _matched[Stage](stages: Sequence[Stage]) -> list[Stage]:
    """The last two of each network's three stages."""
    return [stage for place, stage in enumerate(stages) if place % 3]


def _drop_ema(networks: nn.Module, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Stored checkpoints may hold an EMA of decay 0, which is a copy of the generator."""
    for name in [name for name in weights if name.startswith(f"{prefix}averaged.")]:
        del weights[name]
