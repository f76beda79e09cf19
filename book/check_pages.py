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

from playwright.sync_api import Page, expect, sync_playwright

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
    "an equation's start is out of sight": """[...document.querySelectorAll('article div.math')]
        .filter(e => e.querySelector('mjx-math').getBoundingClientRect().left
            < e.getBoundingClientRect().left - 1).map(e => e.id || e.textContent)""",
    "a word is broken in a table": r"""[...document.querySelectorAll('article :is(th, td)')]
        .flatMap(cell => {
            const texts = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT), broken = [];
            for (let text; text = texts.nextNode();)
                for (const word of text.data.matchAll(/\p{L}+/gu)) {
                    const range = new Range();
                    range.setStart(text, word.index);
                    range.setEnd(text, word.index + word[0].length);
                    if (range.getClientRects().length > 1) broken.push(word[0]);
                }
            return broken;
        })""",
    "a table's column is out of sight": """[...document.querySelectorAll('article table')]
        .filter(e => e.scrollWidth > e.clientWidth + 1)
        .filter(e => innerWidth > 1000 || getComputedStyle(e).overflowX != 'auto')
        .map(e => e.innerText)""",
    "a picture has no description": r"""[...document.querySelectorAll('article img')]
        .filter(e => !/\w \w/.test(e.alt)).map(e => e.src)""",
    "a picture cannot be enlarged": """[...document.querySelectorAll('article img')]
        .filter(e => !e.matches(':has(~ input)')).filter(e => {
            e.click();
            const large = document.querySelector('dialog.enlarged[open] img');
            large?.click();
            return large?.src != e.src;
        }).map(e => e.src)""",
    "a citation leads nowhere": r"""[...document.querySelectorAll('article :is(p, dd)')]
        .flatMap(e => [...e.childNodes].filter(part => part.nodeType == Node.TEXT_NODE))
        .flatMap(text => text.data.match(/\p{L}+ et al\.,? \(?\d{4}/gu) ?? [])""",
    "a command cannot be copied": r"""[
        ...[...document.querySelectorAll('article td code')]
            .filter(e => /^(n2d3|papermill|python|pip) .* -\w/.test(e.textContent)),
        ...[...document.querySelectorAll('article .highlight-bash')]
            .filter(e => !e.querySelector('.copybtn')),
    ].map(e => e.textContent)""",
    "an option is set with a dash": r"""document.querySelector('article')?.innerText
        .match(/\s[–—][a-z]+/g) ?? []""",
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


def faults_in_use(page: Page) -> Iterator[str]:
    """What shows only once a reader searches, or comes back to a page."""
    page.goto(f"{(HTML / 'search.html').as_uri()}?q=Learned-Miller")
    page.locator("#search-results a[href*=detect_faces]").first.click()
    page.wait_for_load_state()
    try:
        expect(page.locator("article .highlighted").first).to_be_in_viewport()
    except AssertionError:
        yield "a search does not land on its words"

    page.goto((HTML / "index.html").as_uri())
    page.locator(".before-after input").fill("10")
    page.goto((HTML / "installing.html").as_uri())
    page.go_back()
    slider = page.locator(".before-after input")
    split = slider.evaluate("e => getComputedStyle(e).getPropertyValue('--split')")
    if split != f"{slider.input_value()}%":
        yield "after Back, the slider and its picture disagree"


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
            found += [f"At {width} px: {fault}" for fault in faults_in_use(page)]
    print("\n".join(found) or f"{len(pages)} pages are sound at {WIDTHS} px.")
    sys.exit(bool(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
