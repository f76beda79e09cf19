"""A picture and its result, under a divider that can be dragged. It needs no other file."""

import base64
import html
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from n2d3_core.datasets.layout import spread
from n2d3_core.errors import SettingsError
from n2d3_core.inference.jobs import Job
from n2d3_core.inference.ledger import Ledger
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.pictures import encode_picture, resize_picture
from n2d3_core.media.tags import Tags
from n2d3_core.media.tensors import Picture, to_array, unpack

_log = logging.getLogger(__name__)
_LONGEST_SIDE = 1280
_MOST_ON_A_PAGE = 200
_COVER = "position:absolute;top:0;left:0;width:100%;height:100%;margin:0"
_VIEW = f"""<div style="position:relative;max-width:{{width}}px;--split:50%">
<img alt="The picture as it was" src="{{before}}" style="display:block;width:100%">
<img alt="The same picture, processed" src="{{after}}"
 style="{_COVER};clip-path:inset(0 0 0 var(--split))">
<div style="{_COVER};left:var(--split);width:2px;background:#fff;box-shadow:0 0 3px #000"></div>
<input type="range" step="0.1" aria-label="The divider between before and after"
 style="{_COVER};opacity:0;cursor:ew-resize;touch-action:pan-y"
 oninput="this.parentNode.style.setProperty('--split', this.value + '%')">
</div>"""
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Before and after</title>
<body style="background:#222;color:#eee;font-family:sans-serif;overflow-wrap:anywhere">
<h1>Before and after</h1><p>{count}. Drag across a picture: its left part is the input.</p>
{views}
</body></html>"""


@dataclass(frozen=True, repr=False)
class BeforeAfter:
    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return "<before and after>"


def before_after(before: Picture, after: Picture) -> BeforeAfter:
    """A view for a notebook, of two pictures as `translate` takes them. Its `html` stands alone."""
    first, second = (to_array(unpack(picture)[0])[0] for picture in (before, after))
    scale = min(1, _LONGEST_SIDE / max(first.shape[:2]))
    height, width = (max(1, round(scale * side)) for side in first.shape[:2])
    left, right = (_embedded(resize_picture(x, height, width)) for x in (first, second))
    return BeforeAfter(_VIEW.format(width=width, before=left, after=right))


class PageFile:
    """One page for a folder's results. Its name is checked at once, before any work."""

    def __init__(self, path: AnyPath, overwrite: bool = False) -> None:
        self._path = Path(path).expanduser()
        if self._path.suffix.lower() not in (".html", ".htm") or self._path.is_dir():
            raise SettingsError(f"The page must be a file that ends in .html, not {self._path}.")
        self._ledger = Ledger(self._path.parent, overwrite)
        self._ledger.refuse_foreign([self._path])

    def write(self, jobs: Sequence[Job]) -> None:
        """Of many pictures, it shows an even spread."""
        results = {job.source: job.target for job in jobs if not job.is_video}
        if not results:
            _log.warning("%s is not written: a page shows pictures, and no videos", self._path)
            return
        shown = spread(sorted(results), _MOST_ON_A_PAGE)
        folder = os.path.commonpath([result.parent for result in results.values()])
        names = {path: html.escape(os.path.relpath(results[path], folder)) for path in shown}
        views = "\n".join(
            f"<h2>{names[path]}</h2>{before_after(path, results[path]).html}" for path in shown
        )
        page = _PAGE.format(count=f"{len(shown)} of {len(results)} pictures", views=views)
        self._ledger.write(self._path, page.encode(errors="replace"))  # Not every name is Unicode.


def _embedded(picture: np.ndarray) -> str:
    content = encode_picture(Path("view.jpg"), picture, Tags())
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
