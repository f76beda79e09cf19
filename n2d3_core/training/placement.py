"""Keep a run's own sample sheets and curves out of its data set."""

import contextlib
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

from n2d3_core.errors import DataError, SettingsError
from n2d3_core.media.pictures import write_picture
from n2d3_core.training.run_folder import RunFolder


def refuse_run_in_data(
    folder: RunFolder, root: Path, pictures: Iterable[Path], read: Callable[[], object]
) -> None:
    """Refuse a run folder in which `read`, the reader of the set at `root`, would find pictures.

    Only the reader knows where it looks, so a folder within the set is tried out.
    """
    parents = {picture.parent for picture in pictures}
    below = {up for place in parents for up in (place, *place.parents) if up.is_relative_to(root)}
    run = folder.path.resolve()
    if not any(run.is_relative_to(place.resolve()) for place in {root, *below}):  # Links, too.
        return
    before = read()
    with contextlib.suppress(DataError), _trial(folder.loss_curves), _trial(folder.sheet(0)):
        if read() == before:
            return
    raise SettingsError(
        f"The run folder {folder.path} lies in the data set, which would then include the run's "
        f"own pictures. Choose a run_dir outside {root}."
    )


@contextlib.contextmanager
def _trial(like: Path) -> Iterator[None]:
    """A picture beside `like`, which goes again with the folders that were made for it."""
    made = [folder for folder in like.parents if not folder.exists()]
    like.parent.mkdir(parents=True, exist_ok=True)
    picture = like.with_stem(f"trial-{uuid.uuid4().hex}")
    try:
        write_picture(picture, np.zeros((8, 8, 3), np.uint8))
        yield
    finally:
        picture.unlink(missing_ok=True)
        for folder in made:
            with contextlib.suppress(OSError):  # Another run has begun to use it.
                folder.rmdir()
