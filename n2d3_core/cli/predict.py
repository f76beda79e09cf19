"""The commands that apply a model to files."""

import csv
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from n2d3_core.cli.shared import PRESET_OPTIONS, app, given_options, name_left_out, overrides_of
from n2d3_core.enhancement.config import EnhancerConfig, Preset
from n2d3_core.errors import SettingsError
from n2d3_core.understanding.config import LEAST_SCORE

if TYPE_CHECKING:
    from n2d3_core.inference.predictor import Predictor

    EnhancerOverrides = EnhancerConfig
else:
    EnhancerOverrides = overrides_of(EnhancerConfig)

Inputs = Annotated[list[Path], Parameter(help="Files, or folders of them.")]
Overwrite = Annotated[bool, Parameter(help="Also replace files that N2D3 did not write.")]
Translator = Annotated[
    Path | None,
    Parameter(help="long (the default), fast, a model file, a run folder, or CUT's *_net_G.pth."),
]
Strength = Annotated[float, Parameter(help="From 0, the input as it is, to 1, the whole result.")]
Model = Annotated[Path, Parameter(help="The model file, or its run folder.")]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Placement:
    """Where this process works, and on which of the files."""

    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N."""
    shard: str | None = None
    """I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started."""

    def files(self) -> tuple[int, int]:
        from n2d3_core.training.distributed import rank, world_size

        if self.shard is None:
            return rank(), world_size()
        if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", self.shard)):
            raise SettingsError(f"shard must be like 0/4, not {self.shard!r}.")
        return int(match[1]), int(match[2])


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Job(Placement):
    output: Annotated[Path, Parameter(name=["--output", "-o"])]
    """The folder for the results, or a file name for a single one."""
    overwrite: Overwrite = False
    page: Path | None = None
    """Also write this .html file, with each picture before and after under a divider."""

    def run(self, predictor: "Predictor", inputs: list[Path]) -> None:
        from n2d3_core.inference.before_after import PageFile
        from n2d3_core.inference.jobs import Copy, describe_passed_over
        from n2d3_core.inference.runner import process_files
        from n2d3_core.progress import bars
        from n2d3_core.training.distributed import gather, rank

        if self.page and self.shard:
            raise SettingsError("page cannot go with shard: each would replace the others' page.")
        page = PageFile(self.page, self.overwrite) if self.page else None
        report = process_files(
            predictor,
            inputs,
            self.output,
            progress=bars,
            shard=self.files(),
            overwrite=self.overwrite,
        )
        kept = f", {len(report.resumed)} of them before a stop" if report.resumed else ""
        same = f"; {len(report.unchanged)} left as they were" if report.unchanged else ""
        results = [job for job in report.done if not isinstance(job, Copy)]
        copies = len(report.done) - len(results)
        labels = f"; label files copied: {copies}" if copies else ""
        print(f"{len(report.done)} written to {self.output}{kept}{same}{labels}")
        if report.passed_over:
            print(describe_passed_over(report.passed_over))
        done = gather(results)
        if page and rank() == 0:
            page.write(done)
        report.raise_failures()


@app.command
def translate(
    inputs: Inputs, /, *, job: Job, model: Translator = None, strength: Strength = 1.0
) -> None:
    """Turn night pictures into day pictures of the same size, and videos likewise."""
    from n2d3_core.inference.pictures import translator

    job.run(translator(model, job.device, strength=strength), inputs)


@app.command
def enhance(
    inputs: Inputs,
    /,
    *,
    job: Job,
    preset: Preset = "learnt",
    strength: Strength = 1.0,
    config: Annotated[EnhancerOverrides | None, PRESET_OPTIONS] = None,
) -> None:
    """Brighten dark pictures and videos, and remove their noise. Nothing is painted in.

    Args:
        preset: learnt is our trained model, and fast our rules, which need no weights. paper is
            UniPrior's test-time adaptation, and colie has CoLIE's objective.
    """
    from n2d3_core.inference.pictures import enhancer

    job.run(enhancer(preset, job.device, strength=strength, **given_options(config)), inputs)


@app.command
def darken(inputs: Inputs, /, *, job: Job, seed: int = 0, strength: Strength = 1.0) -> None:
    """Turn day pictures into nights to train on. Label files and masks are copied with them.

    Args:
        seed: With a picture's pixels, it decides that picture's night.
    """
    from n2d3_core.inference.pictures import darkener

    job.run(darkener(job.device, seed=seed, strength=strength), inputs)


@app.command
def disentangle(inputs: Inputs, /, *, job: Job) -> None:
    """Map darkness (blue), well-lit (light blue), light effects (green) and high-light (yellow)."""
    from n2d3_core.inference.pictures import disentangler

    job.run(disentangler(job.device), inputs)


@app.command
def segment(inputs: Inputs, /, *, job: Job, model: Model) -> None:
    """Colour street scenes by class, and write the Cityscapes train ids as NAME.mask.png."""
    from n2d3_core.inference.tasks import segmenter

    job.run(segmenter(model, job.device), inputs)


@app.command
def detect_faces(
    inputs: Inputs,
    /,
    *,
    job: Job,
    model: Model,
    least_score: float = LEAST_SCORE,
    longest_side: int | None = None,
) -> None:
    """Draw a box around each face, and write the boxes as NAME.json.

    Args:
        least_score: Faces with a lower score, from 0 to 1, are left out.
        longest_side: Larger pictures are shrunk to this. Raise it for small faces.
    """
    from n2d3_core.inference.tasks import face_detector

    job.run(face_detector(model, job.device, least_score, longest_side), inputs)


@app.command
def classify(inputs: Inputs, /, *, model: Model, placement: Placement = Placement()) -> None:
    """Label pictures, by day or night, and print the labels as CSV."""
    from n2d3_core.evaluation.table_formats import no_formula
    from n2d3_core.inference.jobs import describe_passed_over
    from n2d3_core.inference.runner import predict_files
    from n2d3_core.inference.tasks import classifier
    from n2d3_core.progress import bars
    from n2d3_core.training.distributed import gather, rank

    predictor = classifier(model, placement.device)
    labels, report = predict_files(predictor, inputs, progress=bars, shard=placement.files())
    rows = [[str(path), label.name, f"{label.probability:.4f}"] for path, label in labels.items()]
    rows, failures = gather(rows), gather(report.failures)
    if rank() == 0:
        table = csv.writer(sys.stdout, lineterminator="\n")
        table.writerows(map(no_formula, row) for row in [["file", "label", "probability"], *rows])
        if report.passed_over:
            print(describe_passed_over(report.passed_over), file=sys.stderr)
        name_left_out(failures)


@app.command
def export(
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"], help="The .onnx file.")],
    model: Translator = None,
    overwrite: Overwrite = False,
    method: Literal["translate", "enhance"] = "translate",
) -> None:
    """Write a model as ONNX, from RGB (1, 3, H, W) in [0, 1] to the same, at any size.

    Args:
        method: The command whose work the file does. enhance has its learnt preset.
    """
    from n2d3_core.inference import exporting

    exporting.export(output, model, overwrite, method)
    print(output)
