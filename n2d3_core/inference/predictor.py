"""What the runner, the Python functions and the notebooks ask of a feature."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.media.tensors import to_array, without_autocast


def as_picture(picture: np.ndarray, result: Tensor) -> np.ndarray:
    drawn: np.ndarray = to_array(result[None], picture.dtype)[0]
    return drawn


@dataclass(frozen=True, kw_only=True)
class Predictor:
    predict: Callable[[Tensor], Sequence[Any] | Tensor]
    """From pictures (B, 3, H, W) in [0, 1], on `device`, to a prediction for each."""
    device: torch.device
    preprocess: Callable[[Tensor], Tensor] | None = None
    """Brings any picture to the one size that `predict` takes, so that files can share a batch."""
    name: str
    """With the `model` file, it tells these results from those of any other settings."""
    model: Path | None = None
    draw: Callable[[np.ndarray, Any], np.ndarray] = as_picture
    """From a picture and its prediction, to the picture that is written."""
    beside: Mapping[str, Callable[[np.ndarray, Any], bytes]] = field(default_factory=dict)
    """The content of further files, by what is added to that picture's name."""
    takes_video: bool = False
    light: bool = False
    """It needs little more memory than its picture, so a CPU can work on several at once."""

    @without_autocast()
    def __call__(self, pictures: Tensor) -> Any:
        pictures = pictures.to(self.device)
        return self.predict(self.preprocess(pictures) if self.preprocess else pictures)
