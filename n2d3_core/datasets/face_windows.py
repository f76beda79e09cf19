"""Training windows for a face detector, in which faces come at every size and place."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from n2d3_core.datasets.examples import ExampleReader
from n2d3_core.datasets.layout import Example
from n2d3_core.datasets.stream import Loaded, Stream
from n2d3_core.media.pictures import resize_picture, to_eight_bits
from n2d3_core.media.tensors import to_tensor

_LONGEST_KEPT = 2048
_SMALLEST_FACE = 0.025, 16  # As a share of the window, and in pixels.
_LARGEST_FACE = 0.85
_AIMED_SHARE = 0.4
_TILT_DEGREES = 15
_MOST_TILES = 3


class FaceStream(Stream[Example]):
    """Two windows in five give one face a random size, as in DSFD's data-anchor sampling.

    The rest lie anywhere, within `zoom` times the scale at which the detector sees pictures.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        size: tuple[int, int],
        longest_side: int,
        zoom: float,
        seed: int,
    ) -> None:
        super().__init__(examples, self._reduced, [seed])
        self.size, self.longest_side, self.zoom = size, longest_side, zoom
        self._read = ExampleReader(classes=1)

    def batch(self, index: int, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """Pictures, their boxes as `understanding.detection` has them, and the windows' aspect."""
        windows = [self._window(loaded, rng) for loaded, rng in self.draw(index, size)]
        boxes = [torch.tensor(np.vstack([faces, np.zeros(4)])).float() for _, faces in windows]
        return (
            to_tensor(np.stack([picture for picture, _ in windows])),
            pad_sequence(boxes, batch_first=True),
            torch.full((size,), self.size[1] / self.size[0]),
        )

    def _window(self, loaded: Loaded, rng: np.random.Generator) -> Loaded:
        picture, faces, ignored = loaded
        window, whole = np.array(self.size[::-1]), np.array(picture.shape[1::-1])
        boxes = np.vstack([faces, ignored])
        centres, sides = (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]
        if len(faces) and rng.random() < _AIMED_SHARE:
            chosen = rng.integers(len(faces))
            least = max(_SMALLEST_FACE[0] * window.min(), _SMALLEST_FACE[1])
            side = math.exp(rng.uniform(*np.log([least, _LARGEST_FACE * window.min()])))
            scale, source = min(4, side / math.sqrt(sides[chosen].prod())), centres[chosen]
            target = window / 2 + (window - 0.7 * side) * rng.uniform(-0.5, 0.5, 2)
        else:
            scale = min(1, self.longest_side / whole.max()) * self.zoom ** rng.uniform(-1, 0.7)
            source, target = whole * rng.uniform(0.3, 0.7, 2), window / 2
        scale = max(scale, window.max() / whole.min() / _MOST_TILES)
        # Warping does not average, so the picture is shrunk first.
        smaller = np.maximum(1, (whole * min(1, 1.3 * scale)).round()).astype(int)
        picture = resize_picture(picture, smaller[1], smaller[0])

        stretch = scale * np.exp(rng.uniform(-0.1, 0.1, 2))
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-1, 1) * _TILT_DEGREES, 1)[:, :2]
        linear = turn * stretch * (rng.choice((1, -1)), 1)
        on_pixels = linear * whole / smaller
        # OpenCV counts from the pixels' centres, and boxes from their corners.
        shift = target - linear @ source + on_pixels.sum(1) / 2 - 0.5
        warped = cv2.warpAffine(
            picture, np.c_[on_pixels, shift], self.size[::-1], borderMode=cv2.BORDER_WRAP
        )
        # Where the picture ends, it starts again, and so do its faces.
        most = math.ceil(2 * (window.max() / (whole * scale)).max())
        tiles = whole * np.mgrid[-most : most + 1, -most : most + 1].reshape(2, -1, 1).transpose(
            1, 2, 0
        )
        centres = (centres + tiles - source).reshape(-1, 2) @ linear.T + target
        # Faces are oval, so a small turn leaves the size of their boxes alone.
        halves = np.tile(sides * stretch / 2, (len(tiles), 1))
        inside = ((centres > 0) & (centres < window)).all(1)
        is_face = np.tile(np.arange(len(boxes)) < len(faces), len(tiles))
        boxes = (np.c_[centres - halves, centres + halves] / np.tile(window, 2)).clip(0, 1)
        shown = (boxes[:, 2:] > boxes[:, :2]).all(1)
        swapped = np.roll(boxes[shown & ~is_face], 2, 1)
        return _recoloured(warped, rng), np.vstack([boxes[inside & is_face], swapped])

    def _reduced(self, example: Example) -> Loaded:
        picture, faces = self._read(example)
        scale = min(1, _LONGEST_KEPT / max(picture.shape))
        size = (max(1, round(side * scale)) for side in picture.shape[:2])
        ignored = np.array(example.ignored, np.float32).reshape(-1, 4)
        return to_eight_bits(resize_picture(picture, *size)), faces * scale, ignored * scale


def _recoloured(picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With another saturation, white balance and contrast."""
    saturation = rng.uniform(0.5, 1.3) * (rng.random() > 0.1)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    gains = rng.uniform(0.7, 1.2) * rng.uniform(0.92, 1.08, (3, 1))
    return cv2.transform(picture, np.c_[gains * mixing, np.full(3, rng.uniform(-20, 20))])
