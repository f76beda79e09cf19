"""One training step of N2D3 (Eq. 17), for both presets."""

import copy

import torch
from torch import Tensor, nn

from n2d3_core.augment.camera import vary_camera
from n2d3_core.augment.night_twins import make_twins
from n2d3_core.ops.devices import move_to
from n2d3_core.physics.regions import disentangle_regions, illuminance_regions
from n2d3_core.translation import guidance
from n2d3_core.translation.adversarial import discriminator_loss, generator_loss
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.degnce import ProjectionHead, degnce_loss
from n2d3_core.translation.discriminators import PatchGAN
from n2d3_core.translation.judge import FrozenJudge, glimpses
from n2d3_core.translation.moments import MeanMatching
from n2d3_core.translation.translator_files import build_generator

_MATCHED_STAGES = 2
_EARLY_STEPS = 150


class TranslationStep:
    """The networks and optimisers of a run. It is a `training.learner.Learner`."""

    def __init__(self, config: TranslatorConfig, device: torch.device, bfloat16: bool) -> None:
        self.config = config
        self.device = device
        self.autocast = torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)
        self.generator = build_generator(config)
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
        self.heads = [ProjectionHead(channels) for channels in self.generator.contrasted_channels]
        self.judge: FrozenJudge | None = None
        self.late_judge: FrozenJudge | None = None
        if config.critic != "patchgan":
            self.judge = FrozenJudge(config.critic, config.critic_width, device, bfloat16)
        if config.late_share:
            self.late_judge = FrozenJudge(config.late_critic, config.critic_width, device, bfloat16)
        self.critics = nn.ModuleList(
            [self.judge.critic if self.judge else PatchGAN(config.critic_width)]
        )
        self.moments = nn.ModuleList()
        if self.late_judge:
            self.critics.append(self.late_judge.critic)
            self.moments.extend(map(MeanMatching, self.late_judge.channels[-_MATCHED_STAGES:]))
        self.networks = nn.ModuleDict(
            {
                "generator": self.generator,
                "averaged": self.averaged,
                "heads": nn.ModuleList(self.heads),
                "critics": self.critics,
                "moments": self.moments,
            }
        )
        move_to(self.networks, device)
        self.optimisers = {
            "generator": self._adam(self.generator, *self.heads),
            "critic": self._adam(self.critics),
        }

    def compile(self) -> None:
        """Each part in place, so that checkpoints keep their names."""
        parts = [*self.generator.children(), *self.critics]
        for part in parts:
            for network in part if isinstance(part, nn.ModuleList) else [part]:
                network.compile()

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """Update the discriminator, then the generator. Returns each term before weighting."""
        config = self.config
        night, day = (pictures.to(self.device) for pictures in batch)
        if config.camera_stops:
            night = vary_camera(night, config.camera_stops, rng)

        # One pass of the generator serves every term; each has its slice of the batch.
        size = len(night)
        of_night, of_day, of_twins = slice(size), slice(size, 2 * size), slice(-size, None)
        sources = [night, day] if config.identity_weight else [night]
        if config.twin_weight:
            twins, sky = make_twins(day, night, rng)
            sources.append(twins)
        crops = torch.cat(sources).contiguous(memory_format=torch.channels_last)
        with self.autocast:
            features = self.generator.encode(crops)
            results, found_sky = self.generator.decode(crops, features, index < _EARLY_STEPS)
        fake = results[of_night]

        def contrast(part: slice) -> Tensor:
            return self._degnce(
                crops[part], [layer[part] for layer in features], results[part], rng
            )

        late_judge = self.late_judge if spent >= 1 - config.late_share else None
        day_views, fake_views = [day], [fake]
        with self.autocast:
            if late_judge:
                day_views += late_judge.backbone(day)
                fake_views += late_judge.backbone(fake)
            elif self.judge:
                day_glimpse, fake_glimpse = glimpses((day, fake), index, rng)
                day_views += self.judge.backbone(day_glimpse)
                fake_views += self.judge.backbone(fake_glimpse)
        critic = self.critics[1 if late_judge else 0]
        critic_loss, adversarial = self._adversarial(critic, day_views, fake_views)
        terms = {
            "adversarial": (1.0, adversarial),
            "degnce": (config.degnce_weight, contrast(of_night)),
        }
        if late_judge and config.moments_weight:
            deepest = (views[-_MATCHED_STAGES:] for views in (day_views, fake_views))
            gaps = [matching(a, b) for matching, a, b in zip(self.moments, *deepest, strict=True)]
            terms["moments"] = config.moments_weight, torch.stack(gaps).sum()
        if config.identity_weight:
            terms["identity"] = config.identity_weight, contrast(of_day)
        if config.twin_weight:
            terms["twin"] = config.twin_weight, guidance.twin_loss(results[of_twins], day)
            if found_sky is not None:
                terms["sky"] = config.twin_weight / 2, guidance.sky_loss(found_sky[of_twins], sky)
        if config.signal_weight:
            terms["signal"] = config.signal_weight, guidance.signal_loss(fake, night)
        if config.tone_weight:
            terms["tone"] = config.tone_weight, guidance.tone_loss(fake, day)
        total = torch.stack([weight * term for weight, term in terms.values()]).sum()
        self._descend("generator", total)
        self._update_average(index)
        return {"discriminator": critic_loss} | {
            name: term.detach() for name, (_, term) in terms.items()
        }

    def _adversarial(
        self, critic: nn.Module, day_views: list[Tensor], fake_views: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Update the discriminator. Returns its loss, and the generator's against the new one."""
        with self.autocast:
            both = [torch.cat([a, b.detach()]) for a, b in zip(day_views, fake_views, strict=True)]
            scores = critic.requires_grad_(True).train()(both)
        loss = discriminator_loss(*zip(*(score.chunk(2) for score in scores), strict=True))
        self._descend("critic", loss)
        with self.autocast:
            return loss.detach(), generator_loss(critic.requires_grad_(False).eval()(fake_views))

    def _degnce(
        self, source: Tensor, source_features: list[Tensor], result: Tensor, rng: torch.Generator
    ) -> Tensor:
        config = self.config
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
            rng,
            config.patches,
            config.reweighting,
            config.temperature,
        )

    def _descend(self, name: str, loss: Tensor) -> None:
        loss.backward()
        self.optimisers[name].step()
        self.optimisers[name].zero_grad()

    @torch.no_grad()
    def _update_average(self, index: int) -> None:
        # A short memory at first, so that brief runs do not end near their random start.
        decay = min(self.config.averaging, index / (index + 10))
        for mean, latest in zip(
            self.averaged.parameters(), self.generator.parameters(), strict=True
        ):
            mean.lerp_(latest, 1 - decay)

    def _adam(self, *networks: nn.Module) -> torch.optim.Optimizer:
        config = self.config
        return torch.optim.Adam(
            [weight for network in networks for weight in network.parameters()],
            config.learning_rate,
            (config.beta1, config.beta2),
            weight_decay=config.weight_decay,
            fused=True,
        )
