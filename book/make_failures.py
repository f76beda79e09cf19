"""Draw the model card's failure cases, from the samples and with the shipped model."""

from pathlib import Path

import cv2
import numpy as np

from n2d3_book import plots
from n2d3_core import translate
from n2d3_core.media.paths import default_data_root
from n2d3_core.media.pictures import read_picture, resize_picture
from n2d3_core.training.curves import encode


def photo(name: str) -> np.ndarray:
    return resize_picture(read_picture(default_data_root("samples") / name), 300, 400)


def with_drops(night: np.ndarray) -> np.ndarray:
    drops, rng = np.zeros_like(night), np.random.default_rng(0)
    for x, y, radius, level in rng.integers((0, 0, 1, 40), (400, 300, 4, 200), (250, 4)).tolist():
        cv2.circle(drops, (x, y), radius, (level, level, level), -1)
    return cv2.add(night, cv2.GaussianBlur(drops, (0, 0), 1))


if __name__ == "__main__":
    street = photo("night/yokohama_posz.jpg")
    cases = {
        "rain (simulated)": with_drops(street),
        "blur (simulated)": cv2.blur(street, (25, 3)),
        "darkness (simulated)": street // 64,
        "no street": photo("night/es_nasa7.jpg"),
    }
    rows = {
        "night": list(cases.values()),
        "translated": [np.asarray(translate(x)) for x in cases.values()],
    }
    figure = plots.picture_grid(rows, list(cases))
    (Path(__file__).parent / "failures.jpg").write_bytes(encode(figure))
