"""Unlabelled day pictures from a folder, each beside a night that is made of it."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from n2d3_core.augment.camera import brighten
from n2d3_core.augment.nightfall import nightfall
from n2d3_core.datasets.layout import spread
from n2d3_core.errors import DataError, PictureError
from n2d3_core.media.label_files import is_label
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.pictures import list_pictures, read_picture, resize_picture
from n2d3_core.media.tensors import to_tensor

_MOST_NIGHTS = 100
_log = logging.getLogger(__name__)


def unlabelled_pictures(name: str, folder: AnyPath, fewest: int) -> list[Path]:
    """The pictures below a folder, without its masks. `name` is the argument that gave it."""
    if not (root := Path(folder).expanduser()).is_dir():
        raise DataError(f"{name} must be a folder of pictures, and {root} is none.")
    paths = [path for path in list_pictures(root) if not is_label(path.relative_to(root))]
    if len(paths) < fewest:
        raise DataError(f"{name} needs {fewest} or more pictures, and {root} holds {len(paths)}.")
    return paths


def readable(paths: Sequence[Path], size: tuple[int, int] | None = None) -> Iterator[Tensor]:
    """Each as (1, 3, H, W). One that cannot be read is named and passed over."""
    found = False
    for path in paths:
        try:
            picture = read_picture(path)
        except PictureError as error:
            _log.warning("Passed over %s", error)
        else:
            found = True
            yield to_tensor(resize_picture(picture, *size) if size else picture)
    if not found:
        raise DataError(f"None of {len(paths)} pictures, such as {paths[0]}, can be read.")


def mean_colours(nights: Sequence[Path]) -> Tensor:
    """(N, 3, 1, 1), of some of them."""
    return torch.cat([night.mean((2, 3), True) for night in readable(spread(nights, _MOST_NIGHTS))])


def shuffled(
    paths: Sequence[Path], size: tuple[int, int], rng: torch.Generator
) -> Iterator[Tensor]:
    while True:
        yield from readable([paths[i] for i in torch.randperm(len(paths), generator=rng)], size)


def with_twin(
    day: Tensor, window: int | None, colours: Tensor | None, rng: torch.Generator
) -> Tensor:
    """The same window (2, 3, H, W) of a picture and of its night, which takes one of `colours`."""
    twin = nightfall(day, rng)
    if colours is not None:
        wanted = colours[torch.randint(len(colours), (1,), generator=rng)].clamp(min=1e-3)
        twin = brighten(twin, wanted / twin.mean((2, 3), True).clamp(min=1e-3))
    both = torch.cat([day, twin])
    if window:
        for axis in 2, 3:
            length = min(window, both.shape[axis])
            place = float(torch.rand(2, generator=rng).mean())  # The middle holds the most.
            both = both.narrow(axis, int(place * (both.shape[axis] - length)), length)
    return both
