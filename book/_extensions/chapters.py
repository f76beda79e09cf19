"""Copy the notebooks into the book at build time: Sphinx reads nothing outside its folder."""

import shutil
from pathlib import Path

from sphinx.application import Sphinx

BOOK = Path(__file__).parents[1]


def setup(app: Sphinx) -> dict[str, bool]:
    chapters = BOOK / "chapters"
    shutil.rmtree(chapters, ignore_errors=True)
    chapters.mkdir()
    # A chapter in the contents without a notebook stops the build here.
    for word in (BOOK / "_toc.yml").read_text(encoding="utf-8").split():
        if word.startswith("chapters/"):
            shutil.copy2(BOOK.parent / "notebooks" / f"{Path(word).name}.ipynb", chapters)
    return {"parallel_read_safe": True}
