"""Time every feature through Python, the command line and papermill, with peak memory.

    python benchmarks/speed.py [TABLE...]

It writes book/tables/speed_TABLE.csv. On a GPU, `python benchmarks/speed.py training_step` also
times the compiled step.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path

import av
import baselines
import numpy as np
import pandas as pd
from baselines import Rows
from measuring import Cost, run_python
from readers import time_readers

from n2d3_book.tables import tables_folder
from n2d3_core.media.paths import default_data_root, project_folder
from n2d3_core.media.pictures import list_pictures, read_picture, resize_picture, write_picture
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import save_network
from n2d3_core.understanding.tasks import TASKS, find_task

SCRATCH = Path((_scratch := tempfile.TemporaryDirectory()).name)
SMALL, FRAME, PHOTO, HUGE = (256, 256), (1280, 720), (4000, 3000), (8660, 5774)
FEATURES = ("translate", "enhance", "disentangle", *TASKS)
TRAINERS = {
    "train": "train",
    "classify": "train-classifier",
    "segment": "train-segmenter",
    "detect_faces": "train-detector",
}
TRAINING_CALL = """
import sys, n2d3_core
n2d3_core.train(None if sys.argv[1] == "train" else sys.argv[1], steps=20, run_dir=sys.argv[2])
"""
TIMED_CALL = """
import sys, timeit, pathlib, n2d3_core
from n2d3_core.media.pictures import read_picture
function, picture = getattr(n2d3_core, sys.argv[1]), read_picture(pathlib.Path(sys.argv[2]))
call = lambda: function(picture, *sys.argv[3:], device="cpu")
print(min(timeit.repeat(call, number=1, repeat=3)))
"""


@cache
def nights() -> list[np.ndarray]:
    return [
        read_picture(path) // 2 for path in list_pictures(default_data_root("samples") / "night")
    ]


@cache
def pictures(count: int, size: tuple[int, int]) -> Path:
    """A folder of JPEG files."""
    folder = SCRATCH / f"{count}-at-{size[0]}"
    for index, night in enumerate(nights()[:count]):
        write_picture(first := folder / f"{index}.jpg", resize_picture(night, *size[::-1]))
        for copy in range(index + len(nights()), count, len(nights())):
            (folder / f"{copy}.jpg").write_bytes(first.read_bytes())
    return folder


@cache
def video(frames: int) -> Path:
    """A slow pan at 1280 × 720."""
    scene = resize_picture(nights()[-1], 720, 1280 + frames)
    with av.open(path := SCRATCH / f"{frames}.mp4", "w") as file:
        stream = file.add_stream("libx264", 30, {"preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = FRAME
        for left in range(frames):
            view = np.ascontiguousarray(scene[:, left : left + 1280])
            file.mux(stream.encode(av.VideoFrame.from_ndarray(view, "rgb24")))
        file.mux(stream.encode())
    return path


@cache
def model(feature: str) -> list[Path]:
    """A `fast` network, if the feature needs one. A task's time does not depend on training."""
    if feature not in TASKS:
        return [Path("fast")] if feature == "translate" else []
    config = UniPriorConfig(**find_task(feature).presets["fast"])
    network = TaskNetwork(feature, config, "x" * 19, pretrained=False)
    save_network(path := SCRATCH / f"{feature}.safetensors", network, {})
    return [path]


def command(feature: str, inputs: Path, *more: str) -> Cost:
    options = list(more) or [f"--model={path}" for path in model(feature)]
    options += [] if feature == "classify" else ["-o", tempfile.mkdtemp(dir=SCRATCH)]
    return run_python(
        "-m", "n2d3_core", feature.replace("_", "-"), inputs, "--device=cpu", *options
    )


def papermill(name: str, **given: object) -> Cost:
    options = [word for pair in given.items() for word in ("-p", *pair)]
    notebook = project_folder() / "notebooks" / f"{name}.ipynb"
    return run_python("-m", "papermill", notebook, SCRATCH / "out.ipynb", *options)


def cell(cost: Cost) -> str:
    return f"{cost.seconds:.1f} s, {cost.gigabytes:.1f} GB"


def python() -> Rows:
    rows: Rows = {}
    for feature in FEATURES:
        for size in (SMALL, FRAME, PHOTO):
            cost = run_python(
                "-c", TIMED_CALL, feature, pictures(1, size) / "0.jpg", *model(feature)
            )
            row = rows.setdefault(f"`{feature}`", {})
            row["{} × {}, ms".format(*size)] = round(1000 * float(cost.printed))
        row["GB at the largest"] = round(cost.gigabytes, 1)
    return rows


def commands() -> Rows:
    inputs = {"one frame": (1, FRAME), "20 frames": (20, FRAME), "12 megapixels": (1, PHOTO)}
    inputs["50 megapixels"] = 1, HUGE
    return {
        f"`{feature.replace('_', '-')}`": {
            n: cell(command(feature, pictures(*x))) for n, x in inputs.items()
        }
        for feature in FEATURES
    }


def frames() -> Rows:
    def row(seconds: float) -> dict[str, float]:
        return {"ms a frame": round(1000 * seconds), "times as fast": round(baseline / seconds)}

    baseline, folder = baselines.papers_generator(), pictures(250, FRAME)
    rows = {"the paper's generator, forward pass": row(baseline)}
    for feature, default in (("translate", "--model=long"), ("enhance", "--preset=learnt")):
        notebook = papermill(feature, inputs=folder, output=SCRATCH / feature, device="cpu")
        rows[f"`n2d3 {feature}`, JPEG files"] = row(command(feature, folder, default).seconds / 250)
        rows[f"`n2d3 {feature}`, video"] = row(command(feature, video(250), default).seconds / 250)
        rows[f"`papermill {feature}.ipynb`, with its figures"] = row(notebook.seconds / 250)
    for feature, option in (("translate", "--model"), ("enhance", "--preset")):
        fast = command(feature, folder, option, "fast")
        rows[f"`n2d3 {feature} {option} fast`, JPEG files"] = row(fast.seconds / 250)
    return rows


def scaling() -> Rows:
    costs = {"`n2d3 --help`": min(run_python("-m", "n2d3_core", "--help") for _ in range(3))}
    for count in (1, 10, 100, 1_000, 10_000):
        costs[f"{count:,} of 256 × 256"] = command("translate", pictures(count, SMALL))
    for count in (25, 250):
        costs[f"a video of {count} frames"] = command("translate", video(count))
    return {n: {"s": round(c.seconds, 2), "GB": round(c.gigabytes, 2)} for n, c in costs.items()}


def trainers() -> Rows:
    """Twenty steps on the samples and their scoring, and `evaluate` on the samples."""
    rows: Rows = {}
    for notebook, name in TRAINERS.items():
        runs = [tempfile.mkdtemp(dir=SCRATCH) for _ in range(3)]
        rows[f"`{name}`"] = {
            "Python": cell(run_python("-c", TRAINING_CALL, notebook, runs[0])),
            "command": cell(
                run_python("-m", "n2d3_core", name, "--steps=20", "--run-dir", runs[1])
            ),
            "papermill": cell(papermill(notebook, steps=20, run_dir=runs[2])),
        }
    results = default_data_root("samples") / "night"
    code = f"import n2d3_core; n2d3_core.evaluate({str(results)!r}, 'samples')"
    evaluations = {
        "Python": lambda: run_python("-c", code),
        "command": lambda: run_python("-m", "n2d3_core", "evaluate", results, "--dataset=samples"),
        "papermill": lambda: papermill("evaluate", results=results),
    }
    for interface, evaluate in evaluations.items():
        os.environ["N2D3_CACHE"] = str(SCRATCH / interface)  # So that none finds features cached.
        rows.setdefault("`evaluate`", {})[interface] = cell(evaluate())
    del os.environ["N2D3_CACHE"]
    return rows


TABLES: dict[str, Callable[[], Rows]] = {
    "frames": frames,
    "runtimes": baselines.runtimes,
    "python": python,
    "commands": commands,
    "scaling": scaling,
    "trainers": trainers,
    "readers": lambda: time_readers(SCRATCH),
    "training_step": baselines.training_step,
    "enhancers": baselines.enhancers,
    "stems": baselines.stems,
}

if __name__ == "__main__":
    with _scratch:
        for name in sys.argv[1:] or TABLES:
            table = pd.DataFrame.from_dict(TABLES[name](), orient="index", dtype=object)
            print(f"{name}\n{table.to_string()}\n", flush=True)
            table.to_csv(tables_folder() / f"speed_{name}.csv")
