"""One training step of UniPrior, for any task and method."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.augment.dark_twins import brighten_some, make_dark_twins
from n2d3_core.ops.devices import move_to, send
from n2d3_core.physics.consistency import consistency_loss
from n2d3_core.training.losses import Loss, distinct, weighted_sum
from n2d3_core.understanding.losses.alignment import alignment_loss
from n2d3_core.understanding.losses.contrast import contrast_loss, semantic_region
from n2d3_core.understanding.losses.decoding import PriorDecoder, decoding_loss
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.outputs import TeacherTargets, UniPriorOutputs, View
from n2d3_core.understanding.teacher import Teacher

_PROJECTED = 128
_MOMENTUM = 0.9


class UniPriorStep:
    """The networks, optimiser and losses of a run. `losses` are added to those of the config.

    Of its networks, only `network` becomes the model.
    """

    def __init__(
        self,
        network: TaskNetwork,
        device: torch.device,
        bfloat16: bool,
        losses: Sequence[Loss[UniPriorOutputs]] = (),
    ) -> None:
        config = network.config
        self.network, self.config, self.device = network, config, device
        self.autocast = torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)
        own = self._own_losses()
        self.losses = distinct(*own, *losses)
        in_use = {loss.name for loss in own if loss.weight}

        self.networks = nn.ModuleDict({"network": network})
        if "decoding" in in_use:
            self.networks["decoder"] = PriorDecoder(network.channels)
        if "contrast" in in_use:
            self.networks["projection"] = nn.Sequential(
                nn.Linear(network.channels[0], _PROJECTED),
                nn.ReLU(),
                nn.Linear(_PROJECTED, _PROJECTED),
            )
        move_to(self.networks, device).train()
        if config.frozen_statistics:
            for layer in network.backbone.modules():
                if isinstance(layer, nn.BatchNorm2d):
                    layer.eval()
        self.teacher: Teacher | None = None
        if in_use & {"contrast", "alignment"}:
            teacher = Teacher(config.teacher, config.height, config.width, config.teacher_tokens)
            teacher.vit.prepare(device, bfloat16)
            self.teacher = teacher
        self.optimisers = {"all": self._optimiser()}

    def _own_losses(self) -> list[Loss[UniPriorOutputs]]:
        config, head = self.config, self.network.head
        losses: list[Loss[UniPriorOutputs]] = [
            Loss("day", 1.0, lambda out: head.loss(out.day.logits, out.targets))
        ]
        if config.method != "day_only":
            losses.append(Loss("twin", 1.0, lambda out: head.loss(out.twin.logits, out.targets)))
        if config.method == "full":
            losses += [
                Loss("consistency", config.consistency_weight, self._consistency),
                Loss("decoding", config.decoding_weight, self._decoding),
                Loss("contrast", config.contrast_weight, self._contrast),
                Loss("alignment", config.alignment_weight, self._alignment),
            ]
        return losses

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """Returns each term before weighting."""
        day, targets, aspects = (send(part, self.device) for part in batch)
        sources = (
            [day] if self.config.method == "day_only" else [day, self.twins(day, targets, rng)]
        )
        pictures = torch.cat([self.network.letterbox(source, aspects) for source in sources])
        with self.autocast:  # In one batch, so that batch norm has one set of statistics for both.
            stages, priors = self.network.encode(pictures)
            logits = self.network.head(stages).float().split(len(day))

        def view(part: slice, logits: Tensor) -> View:
            prior = None if priors is None else priors[part]
            return View(pictures[part], prior, [stage[part] for stage in stages], logits)

        by_day, dark = view(slice(len(day)), logits[0]), view(slice(-len(day), None), logits[-1])
        teaching = (
            self._teacher_targets(self.teacher, by_day, stages[0], targets)
            if self.teacher
            else None
        )
        total, terms = weighted_sum(
            self.losses, UniPriorOutputs(by_day, dark, targets, teaching, rng)
        )

        total.backward()
        optimiser = self.optimisers["all"]
        # As the last hook, so that it follows the one that averages the processes' gradients.
        with optimiser.register_step_pre_hook(self._clip):
            optimiser.step()
        optimiser.zero_grad()
        return terms

    def twins(self, day: Tensor, targets: Tensor, rng: torch.Generator) -> Tensor:
        """The config's day-to-night augmentation."""
        config = self.config
        masks = targets if config.labelled_light else None
        twins = make_dark_twins(day, config.street_share, rng, masks, config.least_light)
        if config.brightened_share:
            twins = brighten_some(twins, config.brightened_share, rng)
        return twins

    def _teacher_targets(
        self, teacher: Teacher, day: View, first_stage: Tensor, targets: Tensor
    ) -> TeacherTargets:
        # Evenly spaced, so that each kind of twin is among them.
        stride = math.ceil(len(targets) / self.config.taught_pictures)
        taught = slice(stride // 2, None, stride)
        with self.autocast:
            similarity = teacher(day.pictures[taught])
        tiles = teacher.tiles(first_stage.unflatten(0, (2, -1))[:, taught].flatten(0, 1))
        anchors = self.network.head.contrast_anchors(similarity, targets[taught], teacher.grid)
        return TeacherTargets(similarity, tiles, anchors)

    def _consistency(self, outputs: UniPriorOutputs) -> Tensor | None:
        if outputs.day.prior is None or outputs.twin.prior is None:
            return None
        return consistency_loss(outputs.twin.prior, outputs.day.prior, self.config.alpha)

    def _decoding(self, outputs: UniPriorOutputs) -> Tensor | None:
        if outputs.day.prior is None:
            return None
        with self.autocast:
            decoded = self.networks["decoder"](outputs.twin.stages)
        return decoding_loss(decoded, outputs.day.prior)

    def _contrast(self, outputs: UniPriorOutputs) -> Tensor | None:
        if outputs.teacher is None:
            return None
        similarity, tiles, anchors = outputs.teacher
        by_day, dark = F.normalize(self.networks["projection"](tiles), dim=2).chunk(2)
        return contrast_loss(dark, by_day, semantic_region(similarity, anchors))

    def _alignment(self, outputs: UniPriorOutputs) -> Tensor | None:
        if outputs.teacher is None:
            return None
        similarity, tiles, _ = outputs.teacher
        return alignment_loss(F.normalize(tiles, dim=2), similarity.repeat(2, 1, 1))

    def _clip(self, *_: object) -> None:
        if self.config.gradient_clip:
            nn.utils.clip_grad_norm_(self.networks.parameters(), self.config.gradient_clip)

    def _optimiser(self) -> torch.optim.Optimizer:
        config, prior = self.config, self.network.prior
        slow = list(prior.parameters()) if prior else []
        head = list(self.network.head.parameters())
        apart = {id(weight) for weight in slow + head}
        rest = [weight for weight in self.networks.parameters() if id(weight) not in apart]
        rate = config.learning_rate
        groups = [
            {"params": rest, "weight_decay": config.weight_decay},
            {"params": head, "weight_decay": config.weight_decay, "lr": config.head_rate * rate},
            {"params": slow, "weight_decay": 0.0, "lr": config.prior_rate * rate},
        ]
        if config.optimiser == "sgd":
            return torch.optim.SGD(groups, rate, momentum=_MOMENTUM)
        return torch.optim.AdamW(groups, rate, fused=True)
