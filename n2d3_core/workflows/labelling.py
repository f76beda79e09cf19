"""Label pictures with a trained classifier."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from n2d3_core.errors import PictureError, SettingsError
from n2d3_core.io.cores import Cores
from n2d3_core.io.devices import pick_device
from n2d3_core.io.jobs import in_shard
from n2d3_core.io.paths import AnyPath
from n2d3_core.io.pictures import list_pictures, read_picture
from n2d3_core.io.tensors import Picture, is_batch, to_tensor, unpack
from n2d3_core.io.threads import map_ahead
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.workflows.models import open_network
from n2d3_core.workflows.observer import Observer

_BATCH = 16


class Label(NamedTuple):
    """The likeliest class, its probability, and every class's."""

    name: str
    probability: float
    probabilities: dict[str, float]


def classify(picture: Picture, model: AnyPath, device: str = "auto") -> Label | list[Label]:
    """Say what a picture shows, by day or by night.

    Args:
        picture: As for `translate`. A tensor (B, 3, H, W) gives a list.
        model: A classifier's model file or run folder.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.
    """
    pictures, network = unpack(picture)[0], open_network("classify", model, pick_device(device))
    labels = _label(network, network.fitted(pictures))
    return labels if is_batch(picture) else labels[0]


def classify_files(
    inputs: Sequence[Path],
    model: AnyPath,
    device: str = "auto",
    observer: Observer | None = None,
    shard: tuple[int, int] = (0, 1),
) -> tuple[dict[Path, Label], list[str]]:
    """A label for each picture in these files and folders, and a message for each that has none."""
    network = open_network("classify", model, pick_device(device))
    paths = [p for path in inputs for p in (list_pictures(path) if path.is_dir() else [path])]
    if not (paths := list(dict.fromkeys(paths))):
        raise SettingsError(f"No pictures in {', '.join(map(str, inputs)) or 'no inputs'}.")
    paths = in_shard(paths, shard)
    labels: dict[Path, Label] = {}
    failures: list[str] = []

    def load(path: Path) -> Tensor | str:
        try:
            picture = read_picture(path)
        except PictureError as error:
            return str(error)
        with cores.taken(picture[..., 0].size):
            return network.fitted(to_tensor(picture))

    def batches() -> Iterator[dict[Path, Tensor]]:
        batch: dict[Path, Tensor] = {}
        tracked: Iterable[Path] = (observer or Observer()).track(paths, "pictures")
        for path, loaded in zip(tracked, map_ahead(load, paths, cores.workers), strict=True):
            if isinstance(loaded, str):
                failures.append(loaded)
            else:
                batch[path] = loaded
            if batch and (len(batch) == _BATCH or path == paths[-1]):
                yield batch
                batch = {}

    with Cores() as cores:
        for batch in batches():
            found = _label(network, torch.cat(list(batch.values())))
            labels.update(zip(batch, found, strict=True))
    return labels, failures


def labels_as_csv(labels: dict[Path, Label]) -> str:
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(["file", "label", "probability"])
    for path, label in labels.items():
        writer.writerow([_as_text(str(path)), _as_text(label.name), f"{label.probability:.4f}"])
    return table.getvalue()


@torch.inference_mode()
def _label(network: TaskNetwork, fitted: Tensor) -> list[Label]:
    rows = network.read(fitted.to(network.statistics.device)).softmax(1).tolist()
    shares = [dict(zip(network.classes, row, strict=True)) for row in rows]
    return [Label(max(row, key=row.__getitem__), max(row.values()), row) for row in shares]


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
