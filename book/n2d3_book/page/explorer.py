"""A figure that follows sliders and an upload in JupyterLab, and is a still in the book."""

import base64
import contextlib
import glob
import html
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from IPython.display import display
from matplotlib.figure import Figure

from n2d3_book import plots
from n2d3_book.page.displays import caption_html, load_picture
from n2d3_core.errors import N2D3Error
from n2d3_core.inference.jobs import names_a_file
from n2d3_core.inference.predictor import Predictor
from n2d3_core.inference.runner import process_files
from n2d3_core.media.extras import import_extra
from n2d3_core.media.paths import AnyPath, shortened
from n2d3_core.media.tensors import to_array
from n2d3_core.training.curves import encode

PREVIEW_HEIGHT = 360
_SAVED = "saved"  # Beside the notebook: JupyterLab downloads nothing through the link to runs/.


class Slider(NamedTuple):
    start: float
    least: float
    most: float
    step: float


class Explorer:
    """`predictor` takes each slider's value. It makes the preview, and the file that is saved."""

    def __init__(
        self,
        predictor: Callable[..., Predictor],
        photo: AnyPath,
        output: AnyPath | None,
        sliders: Mapping[str, Slider],
        decorate: Callable[[Figure], Figure] = lambda figure: figure,
    ) -> None:
        widgets = import_extra("ipywidgets", "notebooks")
        import_extra("anywidget", "notebooks")
        from n2d3_book.page.upload import Upload

        self._predictor, self._decorate = predictor, decorate
        output = Path(output or _SAVED).expanduser()
        self._folder = output.parent if names_a_file(output) else output
        self.sliders = {
            name: widgets.FloatSlider(
                slider.start,
                min=slider.least,
                max=slider.most,
                step=slider.step,
                description=name.replace("_", " "),
                readout_format=".3f",
                continuous_update=False,
                style={"description_width": "initial"},
            )
            for name, slider in sliders.items()
        }
        self.upload = Upload(self._take_upload)
        self.save = widgets.Button(description="Save at full size")
        self.view = widgets.Image(format="jpeg", layout={"max_width": "100%"})
        self.message, self.caption = widgets.HTML(), widgets.HTML()
        rows = [self.upload, self.save, self.message], list(self.sliders.values())
        controls = [widgets.Box(row, layout={"flex_flow": "row wrap"}) for row in rows]
        self._box = widgets.VBox([*controls, widgets.Box([self.view])])
        self._open(Path(photo).expanduser())
        for slider in self.sliders.values():
            slider.observe(self._follow_slider, "value")
        self.save.on_click(self._save)

    def show(self) -> None:
        still = base64.b64encode(self.view.value).decode()
        for widget, fallback in (
            (self._box, {"image/jpeg": still}),
            (self.caption, {"text/markdown": self.caption.value}),
        ):
            display(widget._repr_mimebundle_() | fallback | {"text/plain": ""}, raw=True)

    def _open(self, photo: Path) -> None:
        self._picture, self._photo = load_picture(photo, PREVIEW_HEIGHT), photo
        names = ", ".join(slider.description for slider in self.sliders.values())
        text = f"In JupyterLab, this figure takes your picture, saves it, and has sliders: {names}."
        self.caption.value = caption_html(text, [photo])
        self._redraw()

    def _chosen(self) -> Predictor:
        return self._predictor(**{name: slider.value for name, slider in self.sliders.items()})

    def _redraw(self) -> None:
        predictor, before = self._chosen(), to_array(self._picture)[0]
        after = predictor.draw(before, predictor(self._picture)[0])
        figure = plots.picture_grid({"": [before, after]}, ["before", "after"])
        self.view.value = encode(self._decorate(figure))

    @contextlib.contextmanager
    def _reporting(self, photo: Path) -> Iterator[None]:
        """JupyterLab would show a widget's failure only in its log."""
        self.message.value = "Working…"
        try:
            yield
        except (N2D3Error, OSError) as error:
            self.message.value = html.escape(str(error).replace(str(photo), photo.name))

    def _follow_slider(self, _: object) -> None:
        with self._reporting(self._photo):
            self._redraw()
            self.message.value = ""

    def _take_upload(self, photo: Path) -> None:
        with self._reporting(photo):
            self._open(photo)
            self.message.value = html.escape(photo.name)

    def _save(self, _: object) -> None:
        with self._reporting(self._photo), tempfile.TemporaryDirectory() as scratch:
            report = process_files(self._chosen(), self._photo, scratch)
            # A picture with further pages has both a result and a failure.
            results = Path(scratch).glob(f"{glob.escape(self._photo.name)}*")
            saved = [f"Saved as {shortened(_keep(file, self._folder))}" for file in results]
            failures = [x.replace(str(self._photo), self._photo.name) for x in report.failures]
            self.message.value = html.escape(". ".join(saved + failures))


def _keep(result: Path, folder: Path) -> Path:
    """Copy it under the first number that is free, so that no file is ever replaced."""
    folder.mkdir(parents=True, exist_ok=True)
    number = 0
    while True:
        number += 1
        target = folder / f"{result.stem}-{number}{result.suffix}"
        with contextlib.suppress(FileExistsError), target.open("xb") as file:
            file.write(result.read_bytes())
            return target
