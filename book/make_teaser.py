"""Draw the before-and-after pictures of the README and the front page, with the shipped model."""

from pathlib import Path

import numpy as np

from n2d3_core import translate
from n2d3_core.media.paths import default_data_root
from n2d3_core.media.pictures import read_picture, write_picture

PHOTOS = ("yokohama_posz.jpg", "yokohama_negz.jpg")

if __name__ == "__main__":
    nights = [read_picture(default_data_root("samples") / "night" / name) for name in PHOTOS]
    pairs = [np.hstack([night, np.asarray(translate(night))]) for night in nights]
    book, strips = Path(__file__).parent, [pair[150:720] for pair in pairs]
    write_picture(book / "teaser.jpg", np.vstack(strips))
    for name, half in zip(("night", "day"), np.hsplit(strips[0], 2), strict=True):
        write_picture(book / "_static" / f"{name}.jpg", np.ascontiguousarray(half))
