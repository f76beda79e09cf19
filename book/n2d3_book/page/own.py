"""The reader's own pictures, and what became of them."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from n2d3_book import plots
from n2d3_book.page.displays import show
from n2d3_core.errors import PictureError
from n2d3_core.inference.jobs import find_sources
from n2d3_core.inference.runner import Report
from n2d3_core.media.paths import shortened
from n2d3_core.media.pictures import read_photo, resize_picture

_SHOWN, _HEIGHT = 3, 360


def own_pictures(inputs: str | None) -> list[Path]:
    """The first few of a file's or folder's pictures that can be read."""

    def readable(source: Path) -> Iterator[Path]:
        for path, kind in find_sources(source, ["picture"])[0].items():
            with contextlib.suppress(PictureError):  # `show_results` names it.
                if kind == "picture" and read_photo(path):
                    yield path

    return list(itertools.islice(readable(Path(inputs).expanduser()), _SHOWN)) if inputs else []


def show_results(report: Report, output: str | Path, figure: bool = True) -> None:
    """Say where the results are, show the first few under their inputs, and name what failed."""
    print(f"{len(report.done)} {'file' if len(report.done) == 1 else 'files'} written")
    print(f"Results in: {shortened(output)}")
    if figure and (jobs := report.done[:_SHOWN]):
        rows = {
            "before": [_preview(job.source, job.is_video) for job in jobs],
            "after": [_preview(job.target, job.is_video) for job in jobs],
        }
        grid = plots.picture_grid(rows, [job.target.name for job in jobs])
        show(grid, "Your files, and the results as saved.", [job.source for job in jobs])
    report.raise_failures()


def _preview(path: Path, is_video: bool) -> np.ndarray:
    picture = _first_frame(path) if is_video else read_photo(path).pixels
    return resize_picture(picture, _HEIGHT, max(1, _HEIGHT * picture.shape[1] // picture.shape[0]))


def _first_frame(path: Path) -> np.ndarray:
    import av

    with path.open("rb") as file, av.open(file, "r") as video:
        frame = next(video.decode(video=0))
        return np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
