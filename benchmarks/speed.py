"""Time translation through each interface, beside the paper's generator in the same run.

python benchmarks/speed.py
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from n2d3_core import disentangle, enhance, translate
from n2d3_core.io.paths import default_data_root, project_folder
from n2d3_core.io.pictures import list_pictures, read_picture, resize_picture, write_picture
from n2d3_core.translation.resnet_generator import ResnetGenerator

FRAMES = 250


def best_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def run(module: str, *arguments: object) -> None:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)


def report(label: str, work: Callable[[], object], repeats: int = 3, pictures: int = 1) -> None:
    print(f"| {label} | {1000 * best_seconds(work, repeats) / pictures:,.0f} |", flush=True)


def main(scratch: Path) -> None:
    photos = [read_picture(path) for path in list_pictures(default_data_root("samples") / "night")]
    frames, out = scratch / "frames", scratch / "out"
    for index in range(FRAMES):
        write_picture(
            frames / f"{index}.jpg", resize_picture(photos[index % len(photos)], 720, 1280)
        )

    print("| On the CPU | ms a picture |\n|---|--:|")
    with torch.inference_mode():
        baseline = partial(ResnetGenerator().eval(), torch.rand(1, 3, 720, 1280))
        report("The paper's generator, 1280 × 720, forward pass in float32", baseline, repeats=1)
    for function in (translate, enhance, disentangle):
        for width, height in ((256, 256), (1280, 720), (4000, 3000)):
            picture = resize_picture(photos[0], height, width)
            report(
                f"`{function.__name__}()`, {width} × {height}",
                partial(function, picture, device="cpu"),
            )

    command = partial(run, "n2d3_core", "translate", "--device", "cpu", "-o", out)
    report("`n2d3 translate`, one such frame", partial(command, frames / "0.jpg"))
    report(f"`n2d3 translate`, {FRAMES} frames", partial(command, frames), 1, FRAMES)
    report(
        f"`n2d3 enhance`, {FRAMES // 5} frames",
        partial(
            run,
            "n2d3_core",
            "enhance",
            "--device",
            "cpu",
            "-o",
            out,
            *sorted(frames.iterdir())[::5],
        ),
        1,
        FRAMES // 5,
    )
    notebook = project_folder() / "notebooks" / "translate.ipynb"
    options = "-p", "inputs", frames, "-p", "output", out, "-p", "device", "cpu"
    papermill = partial(run, "papermill", notebook, scratch / "out.ipynb", *options)
    report(f"`papermill translate.ipynb`, {FRAMES} frames", papermill, 1, FRAMES)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
