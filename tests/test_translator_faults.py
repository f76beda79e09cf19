"""What only a good translator passes. The measures are those of benchmarks/faults.py."""

import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from n2d3_core import translate
from n2d3_core.translation import restoring_generator
from n2d3_core.translation.config import PRESETS, TranslatorConfig
from n2d3_core.translation.translator_files import build_generator, save_translator

FAULTS = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "faults.py"))


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    config = TranslatorConfig(**PRESETS["long"])
    path = tmp_path_factory.mktemp("untrained") / "model.safetensors"
    save_translator(path, build_generator(config), config, {})
    return partial(translate, model=path)


@pytest.mark.parametrize(
    ("fault", "least", "most"),
    [
        ("night_sky_turns_bright", 150, 240),
        ("trees_and_buildings_stay", 0.8, 1.2),
        ("colours_stay", 0.35, 1.2),
        ("faces_stay", 0.8, 1.2),
        ("sky_indoors", -12, 12),
        ("grain", 0, 0.05),
        ("blocks", 0, 1.6),
    ],
)
def test_the_shipped_model_passes_and_an_untrained_one_fails(untrained, fault, least, most):
    assert least <= FAULTS[fault](translate) <= most
    assert not least <= FAULTS[fault](untrained) <= most


@pytest.mark.parametrize(
    ("fault", "most"), [("light_in_bars", 1), ("scraps_in_the_sky", 4), ("stripes", 8)]
)
def test_the_shipped_model_paints_none_of_what_the_fast_one_does(fault, most):
    assert FAULTS[fault](translate) <= most < FAULTS[fault](partial(translate, model="fast"))


def test_traffic_lights_keep_their_colour_where_the_network_alone_would_not(monkeypatch):
    assert FAULTS["signals_stay"](translate) > 0.85
    monkeypatch.setattr(restoring_generator, "_with_signals", lambda lit, shade, _: (lit, shade))
    assert FAULTS["signals_stay"](translate) < 0.2


def test_a_day_picture_stays_as_it_is():
    day = FAULTS["photo"]("street_e1")
    assert np.abs(translate(day) - day.astype(int)).mean() <= 10
