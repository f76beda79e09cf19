"""Open every built page in Chromium, at desktop and phone width, and say what is wrong with it.

    python book/check_pages.py [FOLDER_FOR_SCREENSHOTS]

It needs `chromium` on the PATH, or `playwright install chromium`.
"""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

from playwright.sync_api import Page, sync_playwright

HTML = Path(__file__).parent / "_build" / "html"
WIDTHS = (1280, 390)
_CHECKS = {
    "maths is not rendered": """[...document.querySelectorAll('article .math')]
        .filter(e => !e.querySelector('mjx-container') || e.querySelector('mjx-merror'))
        .map(e => e.textContent)""",
    "maths is left as text": r"""[...document.querySelectorAll('article :is(p, td, li)')]
        .filter(e => !e.querySelector('.math, code') && /\$[^$]+\$|\{cite/.test(e.innerText))
        .map(e => e.innerText)""",
    "a picture is broken": "[...document.images].filter(e => !e.naturalWidth).map(e => e.src)",
    "the page scrolls sideways": """document.documentElement.scrollWidth > innerWidth + 1
        ? [`${document.documentElement.scrollWidth} px`] : []""",
}


def faults(page: Page) -> Iterator[str]:
    page.evaluate("window.MathJax?.startup?.promise")
    for fault, script in _CHECKS.items():
        yield from (f"{fault}: {found[:80]}" for found in page.evaluate(script))
    for link in page.evaluate("[...document.querySelectorAll('article a[href]')].map(e => e.href)"):
        if (address := urlsplit(link)).scheme == "file":
            file, anchor = Path(url2pathname(address.path)), unquote(address.fragment)
            if not file.exists() or (anchor and f'id="{anchor}"' not in file.read_text("utf-8")):
                yield f"a link is broken: {link}"


def main(screenshots: str | None = None) -> None:
    pages = [path for path in sorted(HTML.rglob("*.html")) if "_static" not in path.parts]
    if not pages:
        sys.exit("Build the book first: make book")
    found = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width in WIDTHS:
            page = browser.new_page(viewport={"width": width, "height": 900}, offline=True)
            for path in pages:
                page.goto(path.as_uri())
                found += [f"{path.name} at {width} px: {fault}" for fault in faults(page)]
                if screenshots:
                    page.screenshot(path=f"{screenshots}/{path.stem}-{width}.png", full_page=True)
    print("\n".join(found) or f"{len(pages)} pages are sound at {WIDTHS} px.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
