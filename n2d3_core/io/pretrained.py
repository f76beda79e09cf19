"""Frozen pretrained networks, by their timm names."""

from typing import Any

import torch
from torch import Tensor, nn

from n2d3_core.errors import ModelError


def full_name(name: str) -> str:
    """A timm name with the tag of the weights that it loads, which a bare name leaves out."""
    import timm

    network = name.rsplit("/", 1)[-1]
    if "." in network or not (weights := timm.get_pretrained_cfg(network)):
        return network
    return f"{network}.{weights.tag}"


class Pretrained(nn.Module):
    """A frozen timm network that takes pictures in [0, 1] and always stays in evaluation mode."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, **options: Any) -> None:
        import timm

        super().__init__()
        try:
            network = timm.create_model(name, pretrained=True, **options)
        except (OSError, RuntimeError) as error:
            raise ModelError(
                f"Cannot load the pretrained network {name}: {error}\nTo work offline, run "
                f"`hf download timm/{name}` on a connected machine and copy its $HF_HOME here."
            ) from error
        self.network = network.eval().requires_grad_(False)
        statistics: Any = network.pretrained_cfg
        for key in ("mean", "std"):
            self.register_buffer(key, torch.tensor(statistics[key]).view(3, 1, 1))

    def train(self, mode: bool = True) -> "Pretrained":
        return super().train(False)

    def forward(self, pictures: Tensor) -> Any:
        return self.network((pictures - self.mean) / self.std)
