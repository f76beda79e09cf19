"""The settings that every trainer takes, and the one way to check what a user typed."""

import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import msgspec
from msgspec import Meta

from n2d3_core.errors import SettingsError, suggest

Count = Annotated[int, Meta(ge=1)]
Weight = Annotated[float, Meta(ge=0)]
Positive = Annotated[float, Meta(gt=0)]


@dataclass(frozen=True)
class RunSettings:
    """What to train on, for how long, and where."""

    dataset: str = "samples"
    """samples, folder for your own pictures, or another name from data/README.md."""
    data_root: str | None = None
    """The data set's own folder. Default: $N2D3_DATA/<dataset>, else data/<dataset>."""
    preset: Literal["fast", "paper"] | None = None
    """paper is the published recipe, and the default for its data sets on CUDA. fast is ours."""
    steps: Annotated[int, Meta(ge=1)] | None = None
    """The budget in steps. Default: the preset's."""
    minutes: Annotated[float, Meta(gt=0)] | None = None
    """The budget in minutes. With steps too, the first to run out ends the run."""
    run_dir: str | None = None
    """Where the run is kept, and resumed from. Default: in runs/, named after the settings."""
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    """Decides the first weights, the data order and every random draw."""
    device: str = "auto"
    """auto (CUDA, then MPS, then the CPU), cpu, mps, cuda or cuda:N."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the networks' arithmetic. auto takes bfloat16 for fast, where the hardware has it."""
    processes: Annotated[int, Meta(ge=1, le=4096)] | None = None
    """Train in this many, each with a batch and a GPU of its own. Default: as torchrun started."""
    scored_pictures: Annotated[int, Meta(ge=0)] | None = None
    """The most held-out pictures to score on each side. Default: what suits the preset."""


@dataclass(frozen=True)
class TranslatorSettings(RunSettings):
    """What to train a translator on, for how long, and where."""

    scores: str = "inception,objects,sift"
    """What to score the model by, as for `n2d3 evaluate`."""
    inception_weights: str | None = None
    """pt_inception-2015-12-05-6726825d.pth, for the standard FID and KID."""
    start_from: str | None = None
    """A model file or run folder whose generator to go on training. Default: random weights."""
    compile: bool = False
    """Compile the networks with torch.compile. It takes minutes, and is meant for long GPU runs."""


@dataclass(frozen=True)
class PriorSettings(RunSettings):
    """What to train a classifier, a segmenter or a face detector on, for how long, and where."""

    test_dataset: str | None = None
    """Score on this data set's nights, as the paper does. Default: those of dataset."""
    test_root: str | None = None
    """That data set's own folder. Default: as for data_root."""
    enhancer: Literal["fast", "paper", "colie"] | None = None
    """Also score the night with this preset of the enhancer in front of the network."""


def refuse_unknown(names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise SettingsError(f"Unknown parameter {name!r}. {suggest(name, known)}")


def convert(name: str, value: object, annotation: Any) -> Any:
    """`value` as its annotation asks: 1e3 can be an int, "false" a bool, and 2027 a folder."""
    members = (annotation, *get_args(annotation))
    if isinstance(value, os.PathLike) or (str in members and isinstance(value, int | float)):
        value = str(value)
    elif hasattr(value, "item"):  # A NumPy scalar, as sweeps produce.
        value = value.item()
    try:
        converted = msgspec.convert(value, annotation, strict=False)
    except msgspec.ValidationError as error:
        choices = [c for kind in members if get_origin(kind) is Literal for c in get_args(kind)]
        reason = suggest(str(value), choices) if choices else f"{error}."
        raise SettingsError(f"{name} cannot be {value!r}. {reason}") from None
    if isinstance(converted, float) and not math.isfinite(converted):
        raise SettingsError(f"{name} must be finite, not {value!r}.")
    return converted


def checked_fields(settings: type, given: Mapping[str, object]) -> dict[str, Any]:
    """The entries of `given` that set a field of the dataclass, converted. None sets nothing."""
    return {
        name: convert(name, given[name], annotation)
        for name, annotation in get_type_hints(settings, include_extras=True).items()
        if given.get(name) is not None
    }
