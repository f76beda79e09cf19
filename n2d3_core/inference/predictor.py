"""What the runner, the Python functions and the notebooks ask of a feature."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.media.tensors import to_array, to_tensor, without_autocast
from n2d3_core.training.settings import Strength, convert

_FOLLOWED_SIDE = 160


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
    carries_labels: bool = False
    """Label files among the inputs are copied to their place among the results."""
    light: bool = False
    """It needs little more memory than its picture, so a CPU can work on several at once."""
    new_follower: Callable[[], Callable[[Tensor], Callable[[Tensor], Tensor]]] | None = None
    """A follower sees one video's frames in order, thinned out, and gives a `predict` for each."""
    strength: float = 1.0
    """Below 1, that share of a predicted picture is blended into the input."""

    def __post_init__(self) -> None:
        strength = convert("strength", self.strength, Strength)
        object.__setattr__(self, "strength", strength)

    @without_autocast()
    def __call__(self, pictures: Tensor) -> Any:
        pictures = pictures.to(self.device)
        found: Any = self.predict(self.preprocess(pictures) if self.preprocess else pictures)
        return found if self.strength == 1 else pictures.lerp(found, self.strength)

    def following(self) -> Callable[[np.ndarray], "Predictor"]:
        """For one video: from each frame in turn to its predictor, which any thread may run."""
        if not self.new_follower:
            return lambda _: self
        follower = self.new_follower()

        @torch.inference_mode()
        @without_autocast()
        def follow(frame: np.ndarray) -> Predictor:
            step = max(1, min(frame.shape[:2]) // _FOLLOWED_SIDE)
            thinned = to_tensor(frame[::step, ::step]).to(self.device)
            return replace(self, predict=follower(thinned))

        return follow
