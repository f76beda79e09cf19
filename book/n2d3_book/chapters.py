"""The parameters of the chapters that train nothing. The trainers' are their methods' configs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from n2d3_book.lol import read_pairs
from n2d3_core.datasets import read_dataset
from n2d3_core.enhancement.config import Preset
from n2d3_core.errors import SettingsError
from n2d3_core.evaluation.scoring import choose_metrics
from n2d3_core.inference.jobs import find_sources, plan_jobs
from n2d3_core.inference.models import open_network, open_translator
from n2d3_core.media.pictures import read_picture
from n2d3_core.ops.devices import pick_device
from n2d3_core.training.settings import Count

_CPU = torch.device("cpu")


def _refuse_missing(**paths: str | None) -> None:
    for name, path in paths.items():
        if path and not Path(path).expanduser().exists():
            place = Path(path).expanduser().absolute()
            raise SettingsError(f"{name} cannot be {path!r}: there is no {place}")


@dataclass(frozen=True)
class Disentangle:
    picture: str | None = None

    def __post_init__(self) -> None:
        _refuse_missing(picture=self.picture)
        if self.picture:
            read_picture(Path(self.picture).expanduser())


@dataclass(frozen=True)
class _Files:
    inputs: str | None = None
    output: str | None = None
    device: str = "auto"
    overwrite: bool = False

    def __post_init__(self) -> None:
        pick_device(self.device)
        _refuse_missing(inputs=self.inputs)
        if not self.inputs:
            return
        source = Path(self.inputs).expanduser()
        if (source / "book").is_symlink() and (source / "train.ipynb").exists():
            raise SettingsError(
                "inputs cannot be the notebooks' folder, which links to the book and to all "
                "results. Put your pictures in a folder of their own."
            )
        if self.output:
            plan_jobs([source], Path(self.output).expanduser(), videos=True)
        elif not find_sources(source, ["picture", "video"])[0]:
            raise SettingsError(f"inputs cannot be {self.inputs!r}: it holds no picture or video.")


@dataclass(frozen=True)
class Translate(_Files):
    model: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        open_translator(self.model, pick_device(self.device))


@dataclass(frozen=True)
class Enhance(_Files):
    preset: Preset = "learnt"


@dataclass(frozen=True)
class SignalPrior:
    model: str | None = None
    pairs: str | None = None

    def __post_init__(self) -> None:
        if self.model and self.pairs:
            open_network("classify", self.model, _CPU)
            next(read_pairs(Path(self.pairs).expanduser()))
        elif self.model or self.pairs:
            raise SettingsError("To measure a model on pairs, set both model and pairs.")


@dataclass(frozen=True)
class Evaluate:
    results: str | None = None
    dataset: str = "samples"
    data_root: str | None = None
    scores: str = "default"
    segmenter: str | None = None
    inception_weights: str | None = None
    partial: bool = False
    device: str = "auto"

    def __post_init__(self) -> None:
        pick_device(self.device)
        choose_metrics(self.scores)
        _refuse_missing(
            results=self.results, segmenter=self.segmenter, inception_weights=self.inception_weights
        )
        read_dataset(self.dataset, self.data_root)
        if not self.results and self.dataset != "samples":
            raise SettingsError("Set results to the folder to score.")


@dataclass(frozen=True)
class Ablations:
    study: str = "degnce"
    dataset: str | None = None
    data_root: str | None = None
    test_dataset: str | None = None
    preset: str = "fast"
    steps: Count | None = None
    device: str | None = None
    scored_pictures: int | None = None
    scores: str | None = None
    inception_weights: str | None = None
    start_from: str | None = None
    losses: Any = None

    def __post_init__(self) -> None:
        if self.data_root and not self.dataset:
            raise SettingsError("To run a study on data_root, set dataset too, such as 'folder'.")
