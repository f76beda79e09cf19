"""How near `darken` comes to real nights, and how fast `RandomNight` is.

    python benchmarks/darken.py DATA [realism] [speed]

DATA holds bdd100k.
"""

import sys
import time
import timeit
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import pandas as pd
import torch
from torchvision.transforms import v2

from n2d3_book.tables import tables_folder
from n2d3_core import RandomNight, darken
from n2d3_core.datasets import read_dataset
from n2d3_core.evaluation.distances import kernel_distance_of_draws
from n2d3_core.evaluation.estimates import bootstrap
from n2d3_core.evaluation.realism import inception
from n2d3_core.media.pictures import read_picture, resize_picture

DAYS, SIDE = 200, 640


@torch.inference_mode()
def realism(data: Path) -> Iterator[dict[str, Any]]:
    frames, features = read_dataset("bdd100k", data).test, inception(torch.device("cpu")).features
    nights = torch.cat([features(read_picture(path)) for path in frames.night])
    methods: dict[str, Any] = {"untouched": lambda day: day, "darken": darken}
    for name, method in methods.items():
        made = torch.cat([features(method(read_picture(p))) for p in sorted(frames.day)[:DAYS]])
        kid = bootstrap(kernel_distance_of_draws(made, nights), len(made), len(nights))
        yield {"Day frames": name, "KID": kid.value, "±": kid.margin}


def speed(data: Path) -> Iterator[dict[str, Any]]:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    frame = resize_picture(read_picture(read_dataset("bdd100k", data).train.day[0]), SIDE, SIDE)
    picture = torch.from_numpy(frame).permute(2, 0, 1).contiguous()
    chain = [
        v2.ToDtype(torch.float32, scale=True),
        v2.Lambda(lambda day: v2.functional.adjust_gamma(day, 2.5)),
        v2.GaussianNoise(sigma=0.02),
        v2.ToDtype(torch.uint8, scale=True),
        v2.JPEG((60, 95)),
    ]
    transforms = {
        "RandomNight": RandomNight(p=1),
        "torchvision's gamma, noise and JPEG": v2.Compose(chain),
    }
    for name, transform in transforms.items():
        seconds = timeit.repeat(
            partial(transform, picture), timer=time.process_time, number=10, repeat=7
        )
        yield {"Transform": name, "CPU ms a picture": 100 * min(seconds)}


if __name__ == "__main__":
    for measure in realism, speed:
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            table = pd.DataFrame(measure(Path(sys.argv[1], "bdd100k"))).round(1)
            table.to_csv(tables_folder() / f"darken_{measure.__name__}.csv", index=False)
            print(table)
