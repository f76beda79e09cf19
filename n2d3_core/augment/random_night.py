"""`nightfall` as a torchvision transform."""

from numbers import Real
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision import tv_tensors
from torchvision.transforms import v2

from n2d3_core.augment.nightfall import nightfall
from n2d3_core.errors import SettingsError
from n2d3_core.media.tensors import from_unit_range, unpack
from n2d3_core.ops.devices import send


class RandomNight(v2.Transform):
    """Turn pictures into random nights, as `darken` does. Boxes, masks and keypoints stay valid.

    As for every v2 transform, a mask must be a `tv_tensors.Mask`, or it is taken for a picture.
    It takes PIL images, and tensors (..., 3, H, W) on any device, as uint8 or as floats in [0, 1]:
    put it before `Normalize`. Each picture of a batch has its own chance and its own night, and a
    `Video`'s frames share theirs. It follows `torch.manual_seed`, also in a loader's workers.

    Args:
        p: The chance that a picture is darkened.
        strength: From 0, the picture as it is, through dusk, to 1, a full night.
    """

    def __init__(self, p: float = 0.5, strength: float = 1.0) -> None:
        super().__init__()
        for name, value in ("p", p), ("strength", strength):
            if not (isinstance(value, Real) and 0 <= float(value) <= 1):
                raise SettingsError(f"{name} must be a number from 0 to 1, not {value!r}.")
        self.p, self.strength = p, strength

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        return {"seed": int(torch.randint(2**62, ()))}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        if isinstance(inpt, tv_tensors.Video):
            frames = [self._darken(frame, params["seed"]) for frame in inpt.unbind(-4)]
            return tv_tensors.wrap(torch.stack(frames, -4), like=inpt)
        if isinstance(inpt, tv_tensors.Image):
            return tv_tensors.wrap(
                self._darken(inpt.as_subclass(Tensor), params["seed"]), like=inpt
            )
        if isinstance(inpt, Image.Image) and inpt.mode != "P":  # A palette's indices are a mask.
            plain = inpt.mode in ("L", "LA", "RGB", "RGBA", "I;16", "I", "F")
            given = v2.functional.pil_to_tensor(inpt if plain else inpt.convert("RGB"))
            night = self._darken(given, params["seed"]).movedim(0, 2).squeeze(2)
            return Image.fromarray(night.numpy()).convert(inpt.mode)
        return self._darken(inpt, params["seed"]) if type(inpt) is Tensor else inpt

    def _darken(self, given: Tensor, seed: int) -> Tensor:
        if given.ndim > 2 and given.shape[-3] in (2, 4):
            colours, alpha = given.tensor_split([-1], -3)
            return torch.cat([self._darken(colours, seed), alpha], -3)
        day, _ = unpack(given.flatten(0, -4) if given.ndim > 4 else given)
        chosen = torch.rand(len(day), generator=torch.Generator().manual_seed(seed)) < self.p
        if not chosen.any():
            return given
        rng = torch.Generator(day.device).manual_seed(seed + 1)
        if chosen.all():
            night = nightfall(day, rng, self.strength)
        else:
            places = send(chosen.nonzero()[:, 0], day.device)
            night = day.index_copy(0, places, nightfall(day[places], rng, self.strength))
        if given.shape[-3] == 1:
            return from_unit_range(night.mean(1), given.dtype).view(given.shape)
        return from_unit_range(night, given.dtype).view(given.shape)
