"""One class for each picture."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.understanding.head import Head


class Classifier(Head):
    def __init__(self, channels: Sequence[int], classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(channels[-1], classes)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        logits: Tensor = self.linear(stages[-1].mean((2, 3)))
        return logits

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, targets)

    def answer(self, output: Tensor, size: Sequence[int]) -> Tensor:
        return output.argmax()
