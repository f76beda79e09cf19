"""The losses of a step that compare pixels."""

from collections.abc import Callable

from torch import Tensor

from n2d3_core.ops.resizing import shrunk
from n2d3_core.training.losses import Loss
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.losses import guidance
from n2d3_core.translation.outputs import TranslationOutputs


def pixel_guides(config: TranslatorConfig) -> list[Loss[TranslationOutputs]]:
    return [
        Loss("twin", config.twin_weight, lambda out: _on_twins(guidance.twin_loss, out, 1)),
        Loss("sky", config.twin_weight / 2, _sky),
        Loss("signal", config.signal_weight, _signal),
        Loss(
            "tone",
            config.tone_weight,
            lambda out: guidance.tone_loss(out.translated, out.day, config.tone_bands),
        ),
        Loss(
            "colour",
            config.colour_weight,
            lambda out: _on_twins(guidance.colour_loss, out, out.shrink),
        ),
        Loss("bars", 3 * config.twin_weight, _bars),
    ]


def _on_twins(
    loss: Callable[[Tensor, Tensor], Tensor], outputs: TranslationOutputs, shrink: float
) -> Tensor | None:
    if (truth := outputs.sources.truth) is None:
        return None
    return loss(shrunk(outputs.passes["twin"].result, shrink), shrunk(truth, shrink))


def _sky(outputs: TranslationOutputs) -> Tensor | None:
    logits, sky = outputs.passes["twin"].sky_logits, outputs.sources.sky
    return None if logits is None or sky is None else guidance.sky_loss(logits, sky)


def _signal(outputs: TranslationOutputs) -> Tensor:
    pair = outputs.translated, outputs.sources.clean_night
    return guidance.signal_loss(*(shrunk(part, outputs.shrink) for part in pair))


def _bars(outputs: TranslationOutputs) -> Tensor | None:
    if (bars := outputs.sources.bars) is None:
        return None
    night, twin = (outputs.passes[name] for name in ("night", "twin"))
    loss = guidance.bar_loss(night.result, night.source, bars)
    return loss + guidance.bar_loss(twin.result, twin.source, bars)
