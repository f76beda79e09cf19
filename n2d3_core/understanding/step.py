"""One training step of UniPrior, for any task and method."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.augment.dark_twins import brighten_some, make_dark_twins
from n2d3_core.ops.devices import move_to
from n2d3_core.physics.consistency import consistency_loss
from n2d3_core.understanding.alignment import alignment_loss
from n2d3_core.understanding.contrast import contrast_loss, semantic_region
from n2d3_core.understanding.decoding import PriorDecoder, decoding_loss
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.teacher import Teacher

_PROJECTED = 128
_MOMENTUM = 0.9


class UniPriorStep:
    """A `training.learner.Learner`. Of its networks, only `network` becomes the model."""

    def __init__(self, network: TaskNetwork, device: torch.device, bfloat16: bool) -> None:
        self.network, self.config, self.device = network, network.config, device
        self.autocast = torch.autocast(device.type, torch.bfloat16, enabled=bfloat16)
        config = network.config
        auxiliary = {
            "consistency": config.consistency_weight,
            "decoding": config.decoding_weight,
            "contrast": config.contrast_weight,
            "alignment": config.alignment_weight,
        }
        self.weights = {"day": 1.0, "twin": 1.0}
        if config.method == "full":
            self.weights |= {name: weight for name, weight in auxiliary.items() if weight}

        self.networks = nn.ModuleDict({"network": network})
        if "decoding" in self.weights:
            self.networks["decoder"] = PriorDecoder(network.channels)
        if "contrast" in self.weights:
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
        if self.weights.keys() & {"contrast", "alignment"}:
            teacher = Teacher(config.teacher, config.height, config.width, config.teacher_tokens)
            teacher.vit.prepare(device, bfloat16)
            self.teacher = teacher
        self.optimisers = {"all": self._optimiser()}

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """Returns each term before weighting."""
        day, targets, aspects = (part.to(self.device) for part in batch)
        views = {"day": day}
        if self.config.method != "day_only":
            views["twin"] = self.twins(day, targets, rng)
        views = {name: self.network.framed(view, aspects) for name, view in views.items()}
        with self.autocast:  # In one batch, so that batch norm has one set of statistics for both.
            stages, priors = self.network.encode(torch.cat(list(views.values())))
            logits = self.network.head(stages).float()
        terms = {
            name: self.network.head.loss(part, targets)
            for name, part in zip(views, logits.split(len(day)), strict=True)
        }
        if priors is not None:
            terms |= self._signal_terms(stages, *priors.chunk(2))
        if self.teacher:
            terms |= self._semantic_terms(self.teacher, stages[0], views["day"], targets)

        torch.stack([self.weights[name] * term for name, term in terms.items()]).sum().backward()
        optimiser = self.optimisers["all"]
        # As the last hook, so that it follows the one that averages the processes' gradients.
        with optimiser.register_step_pre_hook(self._clip):
            optimiser.step()
        optimiser.zero_grad()
        return {name: term.detach() for name, term in terms.items()}

    def twins(self, day: Tensor, targets: Tensor, rng: torch.Generator) -> Tensor:
        config = self.config
        masks = targets if config.labelled_light else None
        twins = make_dark_twins(day, config.street_share, rng, masks, config.least_light)
        if config.brightened_share:
            twins = brighten_some(twins, config.brightened_share, rng)
        return twins

    def _clip(self, *_: object) -> None:
        if self.config.gradient_clip:
            nn.utils.clip_grad_norm_(self.networks.parameters(), self.config.gradient_clip)

    def _signal_terms(
        self, stages: list[Tensor], day_prior: Tensor, twin_prior: Tensor
    ) -> dict[str, Tensor]:
        terms = {}
        if "consistency" in self.weights:
            terms["consistency"] = consistency_loss(twin_prior, day_prior, self.config.alpha)
        if "decoding" in self.weights:
            with self.autocast:
                decoded = self.networks["decoder"]([stage[len(day_prior) :] for stage in stages])
            terms["decoding"] = decoding_loss(decoded, day_prior)
        return terms

    def _semantic_terms(
        self, teacher: Teacher, early: Tensor, day: Tensor, targets: Tensor
    ) -> dict[str, Tensor]:
        # Evenly spaced, so that each kind of twin is among them.
        stride = math.ceil(len(day) / self.config.taught_pictures)
        taught = slice(stride // 2, None, stride)
        with self.autocast:
            similarity = teacher(day[taught])
        tiles = teacher.tiles(early.unflatten(0, (2, -1))[:, taught].flatten(0, 1))
        terms = {}
        if "contrast" in self.weights:
            by_day, dark = F.normalize(self.networks["projection"](tiles), dim=2).chunk(2)
            anchors = self.network.head.anchors(similarity, targets[taught], teacher.grid)
            terms["contrast"] = contrast_loss(dark, by_day, semantic_region(similarity, anchors))
        if "alignment" in self.weights:
            terms["alignment"] = alignment_loss(
                F.normalize(tiles, dim=2), similarity.repeat(2, 1, 1)
            )
        return terms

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
