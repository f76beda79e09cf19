"""What scoring asks of a model, and the ways in which one can take its pictures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch
from PIL import Image

from n2d3_core.datasets.annotations import Kind, Names
from n2d3_core.errors import ModelError, N2D3Error
from n2d3_core.media.pictures import resize_picture
from n2d3_core.media.pretrained import IMAGENET_MEAN, IMAGENET_STD
from n2d3_core.media.tensors import to_tensor

Size = tuple[int, int]  # Height and width.
Takes = Literal["unit", "imagenet", "signed", "bytes", "array", "pil"]
# The mean and the deviation that each kind of float tensor has taken out of values in [0, 1].
NORMALISATIONS = {
    "unit": ((0.0,) * 3, (1.0,) * 3),
    "imagenet": (IMAGENET_MEAN, IMAGENET_STD),
    "signed": ((0.5,) * 3, (0.5,) * 3),
    "bytes": ((0.0,) * 3, (1 / 255,) * 3),
}


@dataclass(frozen=True)
class Model:
    """`run` maps a uint8 RGB picture, stretched to `size`, to anything that `outputs` can read."""

    description: str
    run: Callable[[np.ndarray], Any]
    names: Names | None = None
    size: Size | None = None

    def __call__(self, picture: np.ndarray) -> Any:
        try:
            return self.run(resize_picture(picture, *self.size) if self.size else picture)
        except N2D3Error as error:  # Even a PictureError is the model's fault, not this picture's.
            raise ModelError(str(error)) from error
        except Exception as error:  # It is the user's code, and can raise anything.
            raise ModelError(
                f"The model ({self.description}) failed with {type(error).__name__}: {error}"
            ) from error


def as_input(picture: np.ndarray, takes: Takes) -> Any:
    if takes == "pil":
        return Image.fromarray(picture)
    if takes == "array":
        return picture.copy()  # A model may write into it.
    mean, deviation = torch.tensor(NORMALISATIONS[takes]).view(2, 3, 1, 1)
    return ((to_tensor(picture) - mean) / deviation).contiguous()


def refuse_other_kind(name: str, kind: str, wanted: Kind) -> None:
    if kind != wanted:
        raise ModelError(f"{name} is a {kind}, and these labels are for a {wanted}.")
