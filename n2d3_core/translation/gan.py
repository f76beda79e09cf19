"""One training step of N2D3 (Eq. 17), for both presets."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.io.devices import move_to
from n2d3_core.io.pretrained import Pretrained
from n2d3_core.physics.exposure import vary_camera
from n2d3_core.physics.night_twins import make_twins
from n2d3_core.physics.regions import disentangle_regions, illuminance_regions
from n2d3_core.translation import guidance
from n2d3_core.translation.adversarial import discriminator_loss, generator_loss
from n2d3_core.translation.degnce import ProjectionHead, degnce_loss
from n2d3_core.translation.discriminators import FeatureCritic, PatchGAN
from n2d3_core.translation.recipe import Recipe
from n2d3_core.translation.translator_files import build_generator

_FROZEN_STAGES = (2, 3, 4)  # In timm's count: strides 4, 8 and 16 of a VGG.


class TranslationGAN:
    """The networks and optimisers of a run. It is a `training.learner.Learner`."""

    def __init__(self, recipe: Recipe, device: torch.device, bfloat16: bool) -> None:
        self.recipe = recipe
        self.device = device
        self.autocast = torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)
        self.generator = build_generator(recipe)
        self.averaged = copy.deepcopy(self.generator).requires_grad_(False)
        self.heads = [ProjectionHead(channels) for channels in self.generator.contrasted_channels]
        self.backbone: Pretrained | None = None
        self.critic: nn.Module
        if recipe.critic == "patchgan":
            self.critic = PatchGAN(recipe.critic_width)
        else:
            self.backbone = Pretrained(
                recipe.critic, features_only=True, out_indices=_FROZEN_STAGES
            )
            channels = [stage.shape[1] for stage in self.backbone(torch.zeros(1, 3, 64, 64))]
            self.critic = FeatureCritic(recipe.critic_width, channels)
            move_to(self.backbone, device)
            if bfloat16:  # Once, or autocast would convert the frozen weights in every step.
                self.backbone.network.bfloat16()
        self.networks = nn.ModuleDict(
            {
                "generator": self.generator,
                "averaged": self.averaged,
                "heads": nn.ModuleList(self.heads),
                "critic": self.critic,
            }
        )
        move_to(self.networks, device)
        self.optimisers = {
            "generator": self._adam(self.generator, *self.heads),
            "critic": self._adam(self.critic),
        }

    def step(
        self, batch: tuple[Tensor, ...], index: int, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """Update the discriminator, then the generator. Returns each term before weighting."""
        recipe = self.recipe
        night, day = (pictures.to(self.device) for pictures in batch)
        if recipe.camera_stops:
            night = vary_camera(night, recipe.camera_stops, rng)

        # One pass of the generator serves every term; each has its slice of the batch.
        size = len(night)
        of_night, of_day, of_twins = slice(size), slice(size, 2 * size), slice(-size, None)
        sources = [night, day] if recipe.identity_weight else [night]
        if recipe.twin_weight:
            twins, sky = make_twins(day, night, rng)
            sources.append(twins)
        crops = torch.cat(sources).contiguous(memory_format=torch.channels_last)
        with self.autocast:
            features = self.generator.encode(crops)
            results, found_sky = self.generator.decode(crops, features)
        fake = results[of_night]

        def contrast(part: slice) -> Tensor:
            return self._degnce(
                crops[part], [layer[part] for layer in features], results[part], rng
            )

        critic_loss, adversarial = self._adversarial(day, fake, index, rng)
        terms = {
            "adversarial": (1.0, adversarial),
            "degnce": (recipe.degnce_weight, contrast(of_night)),
        }
        if recipe.identity_weight:
            terms["identity"] = recipe.identity_weight, contrast(of_day)
        if recipe.twin_weight:
            terms["twin"] = recipe.twin_weight, guidance.twin_loss(results[of_twins], day)
            if found_sky is not None:
                terms["sky"] = recipe.twin_weight / 2, guidance.sky_loss(found_sky[of_twins], sky)
        if recipe.signal_weight:
            terms["signal"] = recipe.signal_weight, guidance.signal_loss(fake, night)
        if recipe.tone_weight:
            terms["tone"] = recipe.tone_weight, guidance.tone_loss(fake, day)
        self._descend(
            "generator", torch.stack([weight * term for weight, term in terms.values()]).sum()
        )
        self._update_average(index)
        return {"discriminator": critic_loss} | {
            name: term.detach() for name, (_, term) in terms.items()
        }

    def _adversarial(
        self, day: Tensor, fake: Tensor, index: int, rng: torch.Generator
    ) -> tuple[Tensor, Tensor]:
        """Update the discriminator. Returns its loss, and the generator's against the new one."""
        real_views, fake_views = [day], [fake]
        with self.autocast:
            if self.backbone:
                real_glimpse, fake_glimpse = _glimpses((day, fake), index, rng)
                real_views += self.backbone(real_glimpse)
                fake_views += self.backbone(fake_glimpse)
            both = [torch.cat([a, b.detach()]) for a, b in zip(real_views, fake_views, strict=True)]
            scores = self.critic.requires_grad_(True).train()(both)
        loss = discriminator_loss(*zip(*(score.chunk(2) for score in scores), strict=True))
        self._descend("critic", loss)
        with self.autocast:
            return loss.detach(), generator_loss(
                self.critic.requires_grad_(False).eval()(fake_views)
            )

    def _degnce(
        self, source: Tensor, source_features: list[Tensor], result: Tensor, rng: torch.Generator
    ) -> Tensor:
        recipe = self.recipe
        match recipe.regions:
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
            recipe.patches,
            recipe.reweighting,
            recipe.temperature,
        )

    def _descend(self, name: str, loss: Tensor) -> None:
        loss.backward()
        self.optimisers[name].step()
        self.optimisers[name].zero_grad()

    @torch.no_grad()
    def _update_average(self, index: int) -> None:
        # A short memory at first, so that brief runs do not end near their random start.
        decay = min(self.recipe.averaging, index / (index + 10))
        for mean, latest in zip(
            self.averaged.parameters(), self.generator.parameters(), strict=True
        ):
            mean.lerp_(latest, 1 - decay)

    def _adam(self, *networks: nn.Module) -> torch.optim.Optimizer:
        recipe = self.recipe
        return torch.optim.Adam(
            [weight for network in networks for weight in network.parameters()],
            recipe.learning_rate,
            (recipe.beta1, recipe.beta2),
            weight_decay=recipe.weight_decay,
            fused=True,
        )


def _glimpses(batches: tuple[Tensor, ...], index: int, rng: torch.Generator) -> list[Tensor]:
    """A quarter of the pixels, for the costly frozen network: by turns the scene and a close-up."""
    if index % 2 == 0:
        return [F.avg_pool2d(crops, 2) for crops in batches]
    height, width = (side // 2 for side in batches[0].shape[2:])
    top, left = (
        int(torch.randint(side + 1, (), generator=rng, device=rng.device))
        for side in (height, width)
    )
    return [crops[..., top : top + height, left : left + width] for crops in batches]
