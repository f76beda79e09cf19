"""Measure a translator's visible faults, each on a sample or a made-up picture.

    python benchmarks/faults.py [MODEL...]

No model trains on these pictures. Without a MODEL, the table is written for the book.
"""

import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
import pandas as pd
from PIL import Image

from n2d3_book.tables import tables_folder
from n2d3_core import translate
from n2d3_core.augment.synthetic_night import synthetic_night
from n2d3_core.media.paths import default_data_root

Method = Callable[[np.ndarray], Any]
NIGHTS = [f"yokohama_{side}" for side in ("negx", "negz", "posx", "posz")]


def photo(name: str) -> np.ndarray:
    return np.array(
        Image.open(next(default_data_root("samples").glob(f"*/{name}.jpg"))).convert("RGB")
    )


def dimmed(day: np.ndarray, light: float = 0.03) -> Any:
    return (day * light ** (1 / 2.2)).round().astype(np.uint8)


def as_jpeg(picture: np.ndarray, quality: int) -> np.ndarray:
    Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(Image.open(file))


def blurred(picture: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(picture.astype(np.float32), (0, 0), sigma)


def band(picture: np.ndarray, fine: float, coarse: float) -> Any:
    """The brightness patterns between two scales."""
    return (blurred(picture, fine) - blurred(picture, coarse)).mean(2)


def share_kept(result: np.ndarray, truth: np.ndarray) -> Any:
    """How much of the true pattern is in the result. A correlation would miss that it fades."""
    return (result * truth).sum() / (truth**2).sum()


def blueness(picture: np.ndarray) -> float:
    return float(picture[..., 2].mean() - picture[..., 0].mean())


def night_sky_turns_bright(model: Method) -> Any:
    return min(
        model(photo(name))[:150, 400:620].mean() for name in ("yokohama_negx", "yokohama_posx")
    )


def dusk_turns_brighter(model: Method) -> Any:
    dusks = map(photo, ("es_mfield0", "es_mfield1", "es_mfield3"))
    return min(model(dusk).mean() - dusk.mean() for dusk in dusks)


def days_change(model: Method) -> Any:
    days = [
        photo(path.stem) for path in sorted(default_data_root("samples").glob("day/[gs][ct]*"))[::2]
    ]
    return np.mean([np.abs(model(day) - day.astype(int)).mean() for day in days])


def trees_and_buildings_stay(model: Method) -> Any:
    days = map(photo, ("street_pano1_yaw335", "street_e3", "gc_wormsCathedral"))
    upper = [(model(synthetic_night(day))[:300], day[:300]) for day in days]
    return min(share_kept(band(result, 2, 12), band(day, 2, 12)) for result, day in upper)


def scraps_in_the_sky(model: Method) -> Any:
    skies = [model(photo(name))[:150, 400:620] for name in ("yokohama_negx", "yokohama_posx")]
    return max(np.abs(band(sky, 1, 12)).max() for sky in skies)


def sky_indoors(model: Method) -> Any:
    """Under a station's roof, where the walls are warm and no sky is in view."""
    room = photo("street_pano3_yaw115")[60:500, 330:]
    return blueness(model(synthetic_night(room))[:150]) - blueness(room[:150])


def light_in_bars(model: Method) -> Any:
    boxed = np.pad(photo("yokohama_posz")[200:700], ((110, 110), (0, 0), (0, 0)))
    result = model(boxed)
    return max(result[:100].mean(), result[-100:].mean())


def colours_stay(model: Method) -> Any:
    """A yellow line, a red coat and grass: the least share of their saturation that is left."""
    day = photo("street_e1")
    line = cv2.line(np.zeros(day.shape[:2], np.uint8), (700, 719), (620, 380), 1, 12) > 0
    coat = cv2.ellipse(np.zeros_like(line, np.uint8), (900, 470), (24, 60), 0, 0, 360, 1, -1) > 0
    day[line], day[coat] = (215, 180, 60), (180, 35, 40)
    lawn = photo("gc_chateaudeChambord")
    street, park = model(synthetic_night(day)), model(synthetic_night(lawn))
    parts = (street[line], day[line]), (street[coat], day[coat]), (park[520:], lawn[520:])
    spans = [[np.ptp(side.reshape(-1, 3).mean(0)) for side in pair] for pair in parts]
    return min(left / was for left, was in spans)


def signals_stay(model: Method) -> Any:
    """Traffic lights as a camera burns them out, white within a glow: the least colour left."""
    night = dimmed(photo("street_e1"), 0.005)
    rows, columns = np.mgrid[: night.shape[0], : night.shape[1]]
    light, lamps = (night / 255) ** 2.2, []
    for place, radius in enumerate((3, 3, 5, 5, 8, 8, 12, 12)):
        distance = np.hypot(rows - 120 - 40 * (place % 3), columns - 150 - 130 * place) / radius
        colour = (1, 0.04, 0.06) if place % 2 else (0.04, 1, 0.65)
        light += (40 / (1 + distance**2) ** 3 + 0.2 / (1 + distance**2))[..., None] * colour
        lamps.append(distance < 1.6)
    night = (255 * light.clip(0, 1) ** (1 / 2.2)).round().astype(np.uint8)
    left, was = (picture[..., 1].astype(int) - picture[..., 0] for picture in (model(night), night))
    return min(left[lamp].mean() / was[lamp].mean() for lamp in lamps)


def faces_stay(model: Method) -> Any:
    from matplotlib.cbook import get_sample_data

    portrait = Image.open(str(get_sample_data("grace_hopper.jpg", asfileobj=False))).resize(
        (128, 150)
    )
    day = photo("street_e3")
    day[150:300, 500:628] = portrait
    face = np.s_[175:235, 540:590]
    return share_kept(band(model(synthetic_night(day)), 1, 5)[face], band(day, 1, 5)[face])


def grain(model: Method) -> Any:
    """What a camera's noise adds to the result, as a share of the result's level."""
    night = photo("yokohama_posx")
    noisy = (night + np.random.default_rng(0).normal(0, 8, night.shape)).clip(0, 255)
    added = model(noisy.astype(np.uint8)) - model(night).astype(np.float32)
    return (added - blurred(added, 3)).std() / model(night).mean()


def blocks(model: Method) -> Any:
    """How much larger the steps across JPEG's block borders are than those within blocks."""
    result = model(as_jpeg(photo("yokohama_posx"), 30)).mean(2)
    steps = np.abs(np.diff(result, axis=1)).mean(0)
    return steps[7::8].mean() / np.delete(steps, np.s_[7::8]).mean()


def glare(model: Method) -> Any:
    """The mean change in the ring around a street lamp, when it is switched on."""
    night = dimmed(photo("street_e1"))
    rows, columns = np.mgrid[: night.shape[0], : night.shape[1]]
    distance = np.hypot(rows - 470, columns - 420)
    lamp = 4 / (1 + (distance / 7) ** 2) ** 1.5
    lit = ((night / 255) ** 2.2 + lamp[..., None] * (1, 0.7, 0.35)).clip(0, 1) ** (1 / 2.2)
    change = model((255 * lit).round().astype(np.uint8)) - model(night).astype(int)
    return np.abs(change[(distance > 20) & (distance < 60)]).mean()


def stripes(model: Method) -> Any:
    """How much bluer or redder a border's last pixels are than those a little further in."""
    results = [model(photo(name)[150:726]) for name in NIGHTS]
    sides = [np.rot90(result, turns) for result in results for turns in range(4)]
    return max(abs(blueness(side[:4]) - blueness(side[16:20])) for side in sides)


MEASURES = {
    night_sky_turns_bright: "A night sky's level ↑",
    dusk_turns_brighter: "Levels that a dusk gains ↑",
    trees_and_buildings_stay: "Share of trees' and buildings' pattern kept ↑",
    colours_stay: "Share of the worst colour's saturation kept ↑",
    signals_stay: "Share of the worst traffic light's red or green kept ↑",
    faces_stay: "Share of a face's pattern kept ↑",
    days_change: "Levels that a day picture changes by ↓",
    scraps_in_the_sky: "Contrast of the worst scrap in a sky ↓",
    sky_indoors: "Blue added to a room ↓",
    light_in_bars: "Level of letterbox bars ↓",
    grain: "Grain, as a share of the level ↓",
    blocks: "JPEG's block borders against other steps ↓",
    glare: "Levels of glare around a lamp ↓",
    stripes: "Colour of a stripe at the border ↓",
}

if __name__ == "__main__":
    methods: dict[str, Method] = {"as it is": np.copy}
    methods |= {name: partial(translate, model=name) for name in ("fast", "long", *sys.argv[1:])}
    table = pd.DataFrame(
        {name: {text: f(m) for f, text in MEASURES.items()} for name, m in methods.items()}
    )
    print((table := table.astype(float).round(2)).to_string())
    if not sys.argv[1:]:
        table.to_csv(tables_folder() / "faults.csv")
