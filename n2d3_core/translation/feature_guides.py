"""The losses of a step that need a frozen network of their own."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.augment.camera import brighten, gain_for_mean
from n2d3_core.translation.frozen_stages import FrozenStages
from n2d3_core.translation.losses.features import content_loss, perceptual_loss, visibility
from n2d3_core.translation.outputs import TranslationOutputs

CONTENT_NETWORK = "vit_small_patch14_dinov2.lvd142m"
PERCEPTUAL_NETWORK = "vgg16.tv_in1k"
_TOKEN_SIDE = 16


class ContentGuide(nn.Module):
    """DINOv2 should see in a result what it sees in the brightened night, or in a twin's truth.

    The generator's encoder also learns to predict those tokens (Yu et al., 2025), which tells a
    tree from the sky far sooner than a discriminator could.
    """

    def __init__(self, channels: int, device: torch.device, bfloat16: bool) -> None:
        super().__init__()
        self._tokens = FrozenStages(CONTENT_NETWORK, device, bfloat16, (5, 8, 11))
        self._autocast = torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)
        wanted = self._tokens.channels[-1]
        self.predict = nn.Sequential(
            nn.Conv2d(channels, wanted, 1), nn.GELU(), nn.Conv2d(wanted, wanted, 1)
        )

    def forward(self, outputs: TranslationOutputs) -> Tensor:
        views, sources = outputs.views, outputs.sources
        night = brighten(sources.clean_night, gain_for_mean(sources.clean_night, 0.3, most=5))
        wanted = {"night": views(night)}
        if sources.truth is not None:
            wanted["twin"] = views(sources.truth)
        passes = [outputs.passes[name] for name in wanted]
        with self._autocast:
            targets = self._tokens(torch.cat(list(wanted.values())))
            found = self._tokens(torch.cat([views(each.result) for each in passes]))
            guesses = [self.predict(each.features[-1]) for each in passes]

        terms, size = [], len(night)
        for place, (picture, guess) in enumerate(zip(wanted.values(), guesses, strict=True)):
            part = slice(place * size, (place + 1) * size)
            own, target = ([stage[part].float() for stage in side] for side in (found, targets))
            predicted = F.cosine_similarity(views.of_maps(guess, _TOKEN_SIDE), target[-1])
            weights = visibility(picture, _TOKEN_SIDE)
            terms.append(content_loss(own, target, weights) + 0.2 * (1 - predicted.mean()))
        return terms[0] + 0.5 * sum(terms[1:])


class PerceptualGuide:
    """A restored twin should have its truth's textures, of which L1 would make a blur."""

    def __init__(self, device: torch.device, bfloat16: bool) -> None:
        self._stages = FrozenStages(PERCEPTUAL_NETWORK, device, bfloat16, (1, 2, 3))
        self._autocast = torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)

    def __call__(self, outputs: TranslationOutputs) -> Tensor | None:
        if (truth := outputs.sources.truth) is None:
            return None
        seen = [outputs.views(part) for part in (outputs.passes["twin"].result, truth)]
        with self._autocast:
            return perceptual_loss(*map(self._stages, seen))
