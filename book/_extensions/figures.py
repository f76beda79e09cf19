"""Give each figure of a chapter its caption as alternative text."""

import html
import re

from docutils import nodes
from sphinx.application import Sphinx

_CAPTION = re.compile(r'<p class="figure-caption"><small>(.*?)(?: Photos: .*)?</small>', re.S)


def describe(app: Sphinx, page: nodes.document) -> None:
    """MyST-NB drops the description that a notebook stores with a picture."""
    waiting: list[nodes.image] = []
    for node in page.findall():
        if isinstance(node, nodes.image) and not node.get("alt"):
            waiting.append(node)
        elif isinstance(node, nodes.raw) and (caption := _CAPTION.match(node.astext())):
            while waiting:
                waiting.pop()["alt"] = html.unescape(caption[1])


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("doctree-read", describe)
    return {"parallel_read_safe": True}
