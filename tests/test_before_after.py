import base64
import io
import re

import numpy as np
import pytest
from PIL import Image
from test_learnt_enhancer import run

from n2d3_core import before_after, cli, enhance
from n2d3_core.inference.before_after import PageFile


def embedded(page):
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    contents = (base64.b64decode(x.removeprefix("data:image/jpeg;base64,")) for x in sources)
    return [np.array(Image.open(io.BytesIO(content)), int) for content in contents]


def test_a_view_holds_both_pictures_at_one_bounded_size():
    view = before_after(Image.new("RGB", (4000, 1000), "red"), np.zeros((10, 40, 3), np.uint8))
    before, after = embedded(view._repr_html_())
    assert before.shape == after.shape == (320, 1280, 3)
    assert (before[..., 0].min(), after.max()) == pytest.approx((255, 0), abs=2)


def test_a_folders_page_stands_alone_and_shows_names_as_text(night, tmp_path):
    (folder := tmp_path / "in").mkdir()
    (folder / "sub").mkdir()
    for name in ("<script>.png", "sub/{a}.png"):
        night.save(folder / name)
    run("enhance", folder, "-o", tmp_path / "out", "--page", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert re.findall("<h2>(.*)</h2>", page) == ["&lt;script&gt;.png", "sub/{a}.png"]
    for shown, wanted in zip(embedded(page), 2 * [night, enhance(night)], strict=True):
        assert np.abs(shown - np.array(wanted)).mean() < 3


@pytest.mark.parametrize(("name", "message"), [("mine.html", "overwrite"), ("a.png", "ends in")])
def test_a_page_that_cannot_be_written_is_refused_before_any_work(night, tmp_path, name, message):
    night.save(source := tmp_path / "a.png")
    (tmp_path / "mine.html").write_text("mine")
    with pytest.raises(SystemExit, match=message):
        cli.main(
            ["enhance", str(source), "-o", str(tmp_path / "out"), "--page", str(tmp_path / name)]
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "mine.html"]


def test_a_page_is_not_replaced_by_that_of_a_shard_or_of_no_picture(night, tmp_path, caplog):
    night.save(source := tmp_path / "a.png")
    options = ["-o", str(tmp_path / "out"), "--page", str(page := tmp_path / "a.html")]
    run("enhance", source, *options)
    whole = page.read_bytes()
    with pytest.raises(SystemExit, match="cannot go with shard"):
        cli.main(["enhance", str(source), *options, "--shard", "1/2"])
    PageFile(page).write([])
    assert (page.read_bytes(), "no videos" in caplog.text) == (whole, True)
