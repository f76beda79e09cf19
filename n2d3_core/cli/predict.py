"""The commands that apply a model to files."""

import dataclasses
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from n2d3_core.enhancement.config import EnhancerConfig, Preset
from n2d3_core.errors import SettingsError
from n2d3_core.understanding.config import LEAST_SCORE

if TYPE_CHECKING:
    from n2d3_core.inference.folder_jobs import Report

from n2d3_core.cli.shared import PRESET_OPTIONS, app, given_options, name_left_out, overrides_of

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Overwrite = Annotated[bool, Parameter(help="Also replace files that N2D3 did not write.")]


@app.command
def translate(
    inputs: list[Path],
    /,
    *,
    output: Output,
    model: Path | None = None,
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn night pictures into day pictures of the same size, and videos likewise.

    Args:
        inputs: Pictures, videos, or folders of them.
        output: The folder for the results, or a file name for a single one.
        model: A model file, a run folder, or CUT's *_net_G.pth. Default: the shipped model.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.experiments.progress import ProgressBars
    from n2d3_core.inference.files import translate_files

    _finish(
        translate_files(inputs, output, model, device, ProgressBars(), _shard(shard), overwrite),
        output,
    )


@app.command
def disentangle(
    inputs: list[Path],
    /,
    *,
    output: Output,
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Map darkness (blue), well-lit (light blue), light effects (green) and high-light (yellow).

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the maps, or a file name for a single picture.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.experiments.progress import ProgressBars
    from n2d3_core.inference.files import disentangle_files

    _finish(
        disentangle_files(inputs, output, device, ProgressBars(), _shard(shard), overwrite), output
    )


@app.command
def classify(
    inputs: list[Path], /, *, model: Path, device: str = "auto", shard: str | None = None
) -> None:
    """Label pictures, by day or night, and print the labels as CSV.

    Args:
        inputs: Pictures, or folders of them.
        model: A classifier's model file or run folder.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.experiments.progress import ProgressBars
    from n2d3_core.inference.labelling import classify_files, labels_as_csv
    from n2d3_core.training.world import World

    labels, failures = classify_files(inputs, model, device, ProgressBars(), _shard(shard))
    parts = World.current().wait_for_all([(labels, failures)])
    if World.current().leads:
        print(labels_as_csv({p: x for some, _ in parts for p, x in some.items()}), end="")
        name_left_out([failure for _, some in parts for failure in some])


@app.command
def segment(
    inputs: list[Path],
    /,
    *,
    output: Output,
    model: Path,
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Colour street scenes by class, and write the Cityscapes train ids as NAME.mask.png.

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the results, or a file name for a single picture.
        model: A segmenter's model file or run folder.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.experiments.progress import ProgressBars
    from n2d3_core.inference.finding import segment_files

    _finish(
        segment_files(inputs, output, model, device, ProgressBars(), _shard(shard), overwrite),
        output,
    )


@app.command
def detect_faces(
    inputs: list[Path],
    /,
    *,
    output: Output,
    model: Path,
    device: str = "auto",
    least_score: float = LEAST_SCORE,
    longest_side: int | None = None,
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a box around each face, and write the boxes as NAME.json.

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the results, or a file name for a single picture.
        model: A face detector's model file or run folder.
        device: auto, cpu, mps, cuda or cuda:N.
        least_score: Faces with a lower score, from 0 to 1, are left out.
        longest_side: Larger pictures are shrunk to this. Raise it for small faces.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.experiments.progress import ProgressBars
    from n2d3_core.inference.finding import detect_faces_files

    options = device, least_score, longest_side, ProgressBars(), _shard(shard), overwrite
    _finish(detect_faces_files(inputs, output, model, *options), output)


@app.command
def export(*, output: Output, model: Path | None = None) -> None:
    """Write a translator as ONNX, from RGB (1, 3, H, W) in [0, 1] to the same, at any size.

    Args:
        output: The .onnx file.
        model: A model file, a run folder, or CUT's *_net_G.pth. Default: the shipped model.
    """
    from n2d3_core.inference import exporting

    exporting.export(output, model)
    print(output)


if TYPE_CHECKING:
    EnhancerOverrides = EnhancerConfig
else:
    EnhancerOverrides = overrides_of(EnhancerConfig)


@app.command
def enhance(
    inputs: list[Path],
    /,
    *,
    output: Output,
    preset: Preset = "fast",
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
    recipe: Annotated[EnhancerOverrides | None, PRESET_OPTIONS] = None,
) -> None:
    """Brighten dark pictures, and remove their noise. Nothing is painted in.

    Args:
        inputs: Pictures, videos, or folders of them.
        output: The folder for the results, or a file name for a single one.
        preset: fast is ours, paper is UniPrior's recipe, and colie is CoLIE's objective.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.experiments.progress import ProgressBars
    from n2d3_core.inference.files import enhance_files

    options = preset, device, ProgressBars(), _shard(shard), overwrite
    _finish(enhance_files(inputs, output, *options, **given_options(recipe)), output)


def _shard(typed: str | None) -> tuple[int, int]:
    from n2d3_core.training.world import World

    if typed is None:
        return dataclasses.astuple(World.current())
    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", typed)):
        raise SettingsError(f"shard must be like 0/4, not {typed!r}.")
    return int(match[1]), int(match[2])


def _finish(report: "Report", output: Path) -> None:
    from n2d3_core.inference.jobs import describe_passed_over
    from n2d3_core.training.world import World

    kept = f", {len(report.resumed)} of them before a stop" if report.resumed else ""
    print(f"{len(report.done)} written to {output}{kept}")
    if report.passed_over:
        print(describe_passed_over(report.passed_over))
    World.current().wait_for_all()
    report.raise_failures()
