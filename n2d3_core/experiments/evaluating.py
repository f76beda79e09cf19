"""Score a folder of results, by any method, beside the night pictures and a gamma curve."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from n2d3_core.datasets import read_dataset
from n2d3_core.datasets.layout import NightAndDay, shared_folders
from n2d3_core.errors import DataError
from n2d3_core.evaluation.scoring import CONTROLS, Scorer, Scores, choose_metrics
from n2d3_core.evaluation.segmenting import Segmenter, open_onnx
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.pictures import list_pictures, read_picture, resize_picture
from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.devices import pick_device
from n2d3_core.progress import Progress, silent
from n2d3_core.understanding.network_files import load_network


@without_autocast()
def evaluate(
    results: AnyPath,
    dataset: str,
    data_root: AnyPath | None = None,
    scores: str = "default",
    segmenter: AnyPath | None = None,
    inception_weights: AnyPath | None = None,
    partial: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Scores:
    """Score the results for a data set's held-out night pictures. See `n2d3 evaluate --help`."""
    chosen, target = choose_metrics(scores), pick_device(device)
    data = read_dataset(dataset, data_root)
    if not data.test.night:
        raise DataError(f"This {dataset} data set holds out no night pictures. See data/README.md.")
    folder = Path(results).expanduser()
    found = find_results(folder, data.test.night)
    if (missing := [path for path in data.test.night if path not in found]) and not (
        partial and found
    ):
        raise DataError(
            f"{folder} has no result for {len(missing)} of the {len(data.test.night)} held-out "
            f"night pictures, such as {missing[0]}."
            + " To score the rest, set partial."
            * bool(found)
        )

    def look_up(path: Path, night: np.ndarray) -> np.ndarray:
        return resize_picture(read_picture(found[path]), *night.shape[:2])

    segments = segmenter if "miou" in chosen and data.masks else None
    scorer = Scorer(
        dataclasses.replace(data, test=NightAndDay(list(found), data.test.day)),
        chosen,
        target,
        progress,
        open_segmenter(Path(segments).expanduser(), target) if segments else None,
        Path(inception_weights).expanduser() if inception_weights else None,
    )
    return scorer.compare({**CONTROLS, "results": look_up})


def open_segmenter(path: Path, device: torch.device) -> Segmenter:
    """One of our model files or run folders, or any Cityscapes model as ONNX."""
    if path.suffix.lower() == ".onnx":
        return open_onnx(path)
    network = load_network(path, "segment", device)
    size = f"{network.config.width}x{network.config.height}"
    return Segmenter(
        f"our {network.config.backbone} segmenter ({network.config.method}) at {size}",
        lambda picture: network(picture.to(device)).cpu(),
    )


def find_results(folder: Path, nights: Sequence[Path]) -> dict[Path, Path]:
    """Each night's result: its name, in any format, or with `_fake` or `_fake_B` as CycleGAN has.

    Among results of one name, the one whose folders are named most like the night's.
    """
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder of results")
    named = defaultdict(list)
    for path in list_pictures(folder):
        named[re.sub(r"_fake(_b)?$", "", path.stem.casefold())].append(path)
    found = {}
    stems = Counter(night.with_suffix("") for night in nights)
    for night in nights:
        candidates = named[night.name.casefold()] or named[night.stem.casefold()]
        # Only between nights a.jpg and a.png does the suffix say whose result it is.
        by_suffix = stems[night.with_suffix("")] > 1
        likeness = [
            (shared_folders(night, p), by_suffix and p.name == night.name) for p in candidates
        ]
        best = [path for path, n in zip(candidates, likeness, strict=True) if n == max(likeness)]
        if len(best) > 1:
            raise DataError(
                f"Both {best[0]} and {best[1]} could be the result for {night}. "
                "Give the folder that holds only the results."
            )
        if best:
            found[night] = best[0]
    owners: dict[Path, Path] = {}
    for night, result in found.items():
        if owners.setdefault(result, night) != night:
            raise DataError(f"{result} could be the result for {owners[result]} or for {night}.")
    return found
