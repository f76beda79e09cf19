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
            name = f"{Path(word).name}.ipynb"
            content = (BOOK.parent / "notebooks" / name).read_bytes()
            # A notebook's links start from where it is kept.
            (chapters / name).write_bytes(content.replace(b"](../book/", b"](../"))
    return {"parallel_read_safe": True}
