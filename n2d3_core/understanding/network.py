"""What is kept of a training run: a backbone, perhaps with the prior, and a task's head."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.errors import ModelError
from n2d3_core.media.model_files import refuse_non_finite_result
from n2d3_core.media.pretrained import create_network, input_statistics
from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.resizing import resize
from n2d3_core.physics.signal_prior import SignalPrior
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.resnet import RESNETS, ResNet
from n2d3_core.understanding.stem import add_prior, join
from n2d3_core.understanding.tasks import Task, find_task

_STRIDES = [4, 8, 16, 32]


def _backbone(config: UniPriorConfig, pretrained: bool) -> tuple[nn.Module, list[int]]:
    """The network, and the channels of its stages."""
    architecture = config.backbone.removeprefix("timm/").partition(".")[0]
    if architecture in RESNETS and not pretrained:
        resnet = ResNet(architecture, config.stages)
        return resnet, resnet.channels
    wanted = (-4, -3, -2, -1)[: config.stages]
    network = create_network(config.backbone, pretrained, features_only=True, out_indices=wanted)
    if network.feature_info.reduction() != _STRIDES[: config.stages]:
        raise ModelError(f"backbone {config.backbone} has no stages at strides {_STRIDES}.")
    return network, network.feature_info.channels()


class TaskNetwork(nn.Module):
    statistics: Tensor

    def __init__(
        self,
        task: str | Task,
        config: UniPriorConfig,
        classes: Sequence[str],
        pretrained: bool = True,
    ) -> None:
        super().__init__()
        self.task, self.config, self.classes = find_task(task), config, tuple(classes)
        self.backbone, self.channels = _backbone(config, pretrained)
        self.register_buffer("statistics", input_statistics(self.backbone))
        self.head = self.task.head(self.channels, len(classes), config)
        if config.has_prior:  # Last, so that every method starts from the same head.
            add_prior(self.backbone, config.stem)

    @property
    def prior(self) -> SignalPrior | None:
        return next((part for part in self.modules() if isinstance(part, SignalPrior)), None)

    def encode(self, pictures: Tensor) -> tuple[list[Tensor], Tensor | None]:
        """The backbone's stages, and the prior if it has one, at the pictures' own size."""
        mean, deviation = self.statistics
        inputs, prior = (pictures - mean) / deviation, None
        if signal_prior := self.prior:
            prior = signal_prior(pictures)
            inputs = join(inputs, prior)
        return self.backbone(inputs.contiguous(memory_format=torch.channels_last)), prior

    @without_autocast()
    def preprocess(self, pictures: Tensor, longest_side: int | None = None) -> Tensor:
        """At the network's input size. `longest_side` stands in for the config's."""
        if self.task.resize:
            side = longest_side or self.config.longest_side
            return self.task.resize(pictures, replace(self.config, longest_side=side))
        aspects = pictures.new_full((len(pictures),), pictures.shape[3] / pictures.shape[2])
        return self.letterbox(resize(pictures, (self.config.height, self.config.width)), aspects)

    def letterbox(self, pictures: Tensor, aspects: Tensor) -> Tensor:
        """With `keep_shape`, give stretched pictures half of their shape back, on a grey ground.

        `aspects` (B,) were their widths over their heights. All of it would cost too many pixels.
        """
        if not self.config.keep_shape:
            return pictures
        wider = (aspects * self.config.height / self.config.width).sqrt().clamp(1 / 3, 3)
        squeeze = torch.diag_embed(torch.stack([1 / wider, wider], 1).clamp(min=1))
        grid = F.affine_grid(F.pad(squeeze, (0, 1)), list(pictures.shape), align_corners=False)
        return F.grid_sample(pictures - 0.5, grid, align_corners=False) + 0.5

    def forward(self, pictures: Tensor, longest_side: int | None = None) -> Tensor:
        """The head's outputs for pictures (B, 3, H, W) in [0, 1], of any size."""
        return self.infer(self.preprocess(pictures, longest_side))

    def infer(self, inputs: Tensor, bfloat16: bool = False) -> Tensor:
        """The head's outputs at test time, in this precision whatever the caller's autocast."""
        with torch.autocast(inputs.device.type, torch.bfloat16, enabled=bfloat16):
            outputs = self.head.infer(lambda view: self.head(self.encode(view)[0]), inputs).float()
        refuse_non_finite_result(outputs)
        return outputs
