"""Label pictures with a trained classifier."""

import csv
import io
import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from n2d3_core.errors import PictureError
from n2d3_core.experiments.observer import Observer
from n2d3_core.inference.cores import Cores
from n2d3_core.inference.jobs import describe_passed_over, find_sources, in_shard, no_pictures
from n2d3_core.inference.models import open_network
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.pictures import read_photo
from n2d3_core.media.tensors import Picture, is_batch, to_tensor, unpack
from n2d3_core.ops.devices import pick_device
from n2d3_core.ops.threads import map_ahead
from n2d3_core.understanding.network import TaskNetwork

_BATCH = 16
_log = logging.getLogger(__name__)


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
    found = [find_sources(path, ["picture"]) for path in inputs]
    passed_over = [path for _, others in found for path in others]
    if not (paths := list(dict.fromkeys(path for sources, _ in found for path in sources))):
        raise no_pictures(inputs, passed_over)
    if passed_over:
        _log.warning(describe_passed_over(passed_over))
    paths = in_shard(paths, shard)
    labels: dict[Path, Label] = {}
    failures: list[str] = []

    def load(path: Path) -> Tensor | str:
        try:
            picture, _, pages = read_photo(path)
        except PictureError as error:
            return str(error)
        if pages > 1:
            failures.append(f"{path}: only the first of its {pages} pages or frames is labelled")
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
            answers = _label(network, torch.cat(list(batch.values())))
            labels.update(zip(batch, answers, strict=True))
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
