"""Figures that follow sliders and an uploaded picture in JupyterLab, and are stills in the book."""

import base64
import html
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from IPython.display import display
from matplotlib.figure import Figure
from torch import Tensor

from n2d3_book import plots
from n2d3_book.page.displays import load_picture, show_caption
from n2d3_core.augment.camera import GAMMA
from n2d3_core.errors import N2D3Error
from n2d3_core.inference.pictures import translate
from n2d3_core.media.extras import import_extra
from n2d3_core.media.paths import AnyPath
from n2d3_core.physics.regions import colour_regions, disentangle_regions
from n2d3_core.training.curves import encode


def explore_regions(photo: str | Path) -> None:
    def draw(night: Tensor, sigma: float, noise_floor: float) -> Figure:
        regions = colour_regions(disentangle_regions(night, noise_floor, sigma))
        figure: Figure = plots.picture_grid({"": [night, regions]}, ["night", "regions"])
        return plots.with_region_legend(figure)

    Explorer(draw, photo, sigma=(1, 0.5, 5), noise_floor=(0.02, 0.002, 0.2)).show()


def explore_translation(photo: str | Path, model: AnyPath | None, device: str) -> None:
    def draw(night: Tensor, stops: float, amount: float) -> Figure:
        night = (night * 2 ** (stops / GAMMA)).clamp(0, 1)
        day = translate(night, model, device)
        assert isinstance(day, Tensor)
        return plots.picture_grid({"": [night, night.lerp(day, amount)]}, ["night", "translated"])

    Explorer(draw, photo, stops=(0, -5, 5), amount=(1, 0, 1)).show()


class Explorer:
    """`draw` takes a picture and a value for each slider, given as its start, least and most."""

    def __init__(
        self, draw: Callable[..., Figure], photo: str | Path, **ranges: tuple[float, float, float]
    ) -> None:
        widgets = import_extra("ipywidgets", "notebooks")
        self._draw, self._photo, self._picture = draw, photo, load_picture(photo, 360)
        self.sliders = {
            name: widgets.FloatSlider(
                start,
                min=least,
                max=most,
                step=(most - least) / 100,
                description=name.replace("_", " "),
                continuous_update=False,
            )
            for name, (start, least, most) in ranges.items()
        }
        self.upload = widgets.FileUpload(description="Your picture")
        self.view = widgets.Image(format="jpeg", layout={"max_width": "100%"})
        self.message = widgets.HTML()
        controls = widgets.HBox([self.upload, *self.sliders.values()])
        self._box = widgets.VBox([controls, self.message, self.view])
        for slider in self.sliders.values():
            slider.observe(self._redraw, "value")
        self.upload.observe(self._take_upload, "value")
        self._redraw()

    def show(self) -> None:
        still = base64.b64encode(self.view.value).decode()
        display(self._box._repr_mimebundle_() | {"image/jpeg": still, "text/plain": ""}, raw=True)
        names = " and ".join(slider.description for slider in self.sliders.values())
        caption = f"In JupyterLab, this figure takes your own picture, and has sliders for {names}."
        show_caption(caption, [self._photo])

    def _redraw(self, _: Any = None) -> None:
        values = {name: slider.value for name, slider in self.sliders.items()}
        self.view.value = encode(self._draw(self._picture, **values))

    def _take_upload(self, _: Any) -> None:
        for file in self.upload.value:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder) / Path(file["name"]).name).write_bytes(file["content"])
                try:
                    self._picture, self.message.value = load_picture(path, 360), ""
                except N2D3Error as error:
                    self.message.value = html.escape(str(error).removeprefix(folder).lstrip("/\\"))
        self._redraw()
