"""Sample photos, figures with their captions and credits, and the package's own code."""

import html
import inspect
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from IPython.display import Image, Markdown, display
from matplotlib.figure import Figure
from torch import Tensor

from n2d3_core.datasets.samples import credits
from n2d3_core.evaluation import reports
from n2d3_core.media.paths import default_data_root, shortened
from n2d3_core.media.pictures import read_picture, resize_picture
from n2d3_core.media.tensors import to_tensor
from n2d3_core.training.curves import encode, loss_curves
from n2d3_core.training.run_folder import RunFolder

Photos = Sequence[str | Path]


def sample_path(name: str) -> Path:
    """A photo of `data/samples`, such as `night/yokohama_posz.jpg`."""
    return default_data_root("samples") / name


def load_picture(path: str | Path, height: int = 256, width: int | None = None) -> Tensor:
    """A picture at a size that suits a figure: (1, 3, H, W). By default it keeps its shape."""
    picture = read_picture(Path(path).expanduser())
    width = width or max(1, round(height * picture.shape[1] / picture.shape[0]))
    return to_tensor(resize_picture(picture, height, width))


def show(figure: Figure | bytes, caption: str, photos: Photos = ()) -> None:
    """Display a figure or an encoded picture, and credit those of its `photos` that are samples."""
    content = figure if isinstance(figure, bytes) else encode(figure)
    display(Image(content, alt=caption))
    say(caption_html(caption, photos))


def are_samples(*photos: str | Path) -> bool:
    """A chapter's claims are about the samples, and are not checked on a reader's pictures."""
    return len(_credits_of(photos)) == len(photos)


def _credits_of(photos: Photos) -> list[dict[str, str]]:
    known = credits(default_data_root("samples").resolve())
    return [row for photo in photos if (row := known.get(Path(photo).resolve()))]


def caption_html(caption: str, photos: Photos = ()) -> str:
    rows = _credits_of(photos)
    if names := dict.fromkeys(f"{row['author']}, {row['licence']}" for row in rows):
        caption += f" Photos: {'; '.join(names)}."
    return f'<p class="figure-caption"><small>{html.escape(caption, quote=False)}</small></p>'


def say(text: str) -> None:
    """Prose whose numbers are computed."""
    display(Markdown(text))


def show_source(*functions: Callable[..., object]) -> None:
    """Display the package's own code, so that the text cannot drift from it."""
    source = "\n\n".join(inspect.getsource(function) for function in functions)
    display(Markdown(f"```python\n{source}```"))


def show_table(rows: Mapping[str, Mapping[str, object]]) -> None:
    """Display `rows[row][column]`."""
    display(Markdown(reports.markdown_table(rows)))


def show_run(folder: RunFolder, caption: str, photos: Photos = ()) -> None:
    """Display a run's newest sample sheet and its loss curves, and name its model file."""
    print(f"Model file: {shortened(folder.model)}")
    if sheet := folder.newest_sheet():
        show(sheet.read_bytes(), caption, photos)
    show(loss_curves(folder.read_log()), "Each loss before weighting, as the run goes.")
