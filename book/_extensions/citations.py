"""Write the bibliography from references.bib, and link each citation in the book to its entry.

Chapters cite in plain words, such as "Park et al., 2020", which read well in JupyterLab too.
"""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from docutils import nodes
from pybtex.database import parse_file
from pybtex.richtext import Text
from sphinx.application import Sphinx
from sphinx.util import logging

BOOK = Path(__file__).parents[1]
PAGE = "generated/bibliography"
_NAME = r"(?:Van )?[A-Z][\w-]+"
CITATION = re.compile(
    rf"(?P<names>{_NAME} et al\.|{_NAME} and {_NAME}|(?<=\(){_NAME})"
    r"(?:, | \()(?P<year>(?:19|20)\d\d)\b"
)
_log = logging.getLogger(__name__)


def _plain(latex: str) -> str:
    return str(Text.from_latex(latex))


@cache
def works() -> dict[tuple[str, str], Any]:
    """Each entry, under the names and the year that cite it."""
    found = {}
    for entry in parse_file(BOOK / "references.bib").entries.values():
        names = [_plain(" ".join(person.last_names)) for person in entry.persons["author"]]
        many = len(names) > 2 or "others" in names
        cited = f"{names[0]} et al." if many else " and ".join(names), entry.fields["year"]
        assert cited not in found, f"Two works are cited as {cited}"
        found[cited] = entry
    return found


def bibliography() -> str:
    parts = [
        "# Bibliography\n\nThe same entries are in [references.bib](../references.bib). To cite "
        "this project, see `CITATION.cff`, and cite the two papers too."
    ]
    for _, entry in sorted(works().items()):
        people = (
            p.bibtex_first_names + p.prelast_names + p.last_names for p in entry.persons["author"]
        )
        authors = ", ".join(_plain(" ".join(names)) for names in people)
        fields = {name: _plain(value) for name, value in entry.fields.items()}
        link = f"https://doi.org/{fields['doi']}" if "doi" in fields else fields.get("url")
        title = f"[*{fields['title']}*]({link})" if link else f"*{fields['title']}*"
        venue = fields.get("booktitle") or fields.get("journal") or fields["howpublished"]
        authors = authors.replace(", others", " et al")
        parts.append(f"({entry.key})=\n{authors}. {title}. {venue}, {fields['year']}.")
    return "\n\n".join(parts) + "\n"


def link_citations(app: Sphinx, page: nodes.document, name: str) -> None:
    def linked(text: nodes.Text) -> Iterator[nodes.Node]:
        done = 0
        for match in CITATION.finditer(text):
            if (entry := works().get((match["names"], match["year"]))) is None:
                _log.warning("%s is not in references.bib", match[0], location=name)
                continue
            address = f"{app.builder.get_relative_uri(name, PAGE)}#{entry.key}"
            yield nodes.Text(text[done : match.start()])
            yield nodes.reference("", match[0], internal=True, refuri=address)
            done = match.end()
        yield nodes.Text(text[done:])

    for paragraph in list(page.findall(nodes.paragraph)) if name != PAGE else []:
        for child in list(paragraph.children):
            if isinstance(child, nodes.Text):
                paragraph.replace(child, list(linked(child)))


def setup(app: Sphinx) -> dict[str, bool]:
    (BOOK / PAGE).parent.mkdir(exist_ok=True)
    (BOOK / f"{PAGE}.md").write_text(bibliography(), encoding="utf-8")
    app.connect("doctree-resolved", link_citations)
    return {"parallel_read_safe": True}
