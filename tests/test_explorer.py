"""The figure with sliders, an upload and a button that saves."""

import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from conftest import SAMPLES
from n2d3_book import page
from n2d3_book.page.explorer import Explorer, Slider
from n2d3_core import enhance, translate
from n2d3_core.inference.pictures import translator

SAMPLE = SAMPLES / "night" / "yokohama_posz.jpg"


@pytest.fixture
def shown(monkeypatch, tmp_path):
    explorers = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Explorer, "show", lambda explorer: explorers.append(explorer))
    return explorers


@pytest.fixture
def dimmer(tmp_path):
    def predictor(level):
        return replace(translator(), predict=lambda pictures: level * pictures)

    return Explorer(predictor, SAMPLE, tmp_path / "out", {"level": Slider(1, 0, 1, 0.1)})


def upload(explorer, name, content, piece=1000):
    """The messages that upload.js sends."""
    for start in range(0, len(content), piece):
        about = {"name": name, "start": start, "last": start + piece >= len(content)}
        explorer.upload._handle_custom_msg(about, [memoryview(content[start : start + piece])])


def as_png(picture):
    picture.save(file := io.BytesIO(), "png")
    return file.getvalue()


def test_an_upload_is_saved_at_full_size_with_the_sliders_applied(dimmer, night, tmp_path):
    mine, views = night.resize((700, 400)), [dimmer.view.value]
    assert "Emil Persson" in dimmer.caption.value
    upload(dimmer, "<i>[mine].png", as_png(mine), piece=50_000)
    views.append(dimmer.view.value)
    assert "Photos" not in dimmer.caption.value
    dimmer.sliders["level"].value = 0.5
    assert len({*views, dimmer.view.value}) == 3
    dimmer.save.click()
    assert dimmer.message.value == f"Saved as {tmp_path}/out/&lt;i&gt;[mine]-1.png"
    saved = np.array(Image.open(tmp_path / "out" / "<i>[mine]-1.png"))
    assert np.abs(saved - np.array(mine) / 2).max() < 0.51


def test_saving_replaces_no_file(dimmer, night, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "a-1.png").write_text("mine")
    upload(dimmer, "../a.png", as_png(night))
    dimmer.save.click()
    dimmer.save.click()
    assert sorted(path.name for path in out.iterdir()) == ["a-1.png", "a-2.png", "a-3.png"]
    assert (out / "a-1.png").read_text() == "mine"


def test_a_failure_is_shown_as_text_and_keeps_the_picture(dimmer, night, tmp_path):
    upload(dimmer, "<b>.png", as_png(night))
    upload(dimmer, "<b>.png", b"text")
    assert dimmer.message.value == "&lt;b&gt;.png: not a picture, or cut short"
    (tmp_path / "out").touch()
    dimmer.save.click()
    assert "File exists" in dimmer.message.value
    (tmp_path / "out").unlink()
    dimmer.save.click()
    assert Image.open(tmp_path / "out" / "<b>-1.png").size == night.size


def test_each_chapters_sliders_start_at_its_plain_result_and_change_it(shown, night, tmp_path):
    night.resize((60, 100)).save(photo := tmp_path / "a.png")
    page.explore_translation(photo, None, "cpu")
    page.explore_enhancement(photo, "learnt", "cpu", None)
    page.explore_regions(photo)
    for explorer in shown:
        explorer.save.click()
        for slider in explorer.sliders.values():
            assert float(format(slider.min, slider.readout_format)) == slider.min
            before = explorer.view.value
            slider.value = (slider.min + 3 * slider.max) / 4
            assert explorer.view.value != before
    for number, function in enumerate((translate, enhance), 1):
        saved = np.array(Image.open(tmp_path / "saved" / f"a-{number}.png"), int)
        assert np.abs(saved - np.array(function(photo, device="cpu"))).max() <= 1
