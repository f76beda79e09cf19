import numpy as np
import pytest
from PIL import Image

from n2d3_core import evaluate
from n2d3_core.errors import DataError


def write(path, level, size=(32, 32)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, (level,) * 3).save(path)


@pytest.fixture
def lol(tmp_path):
    for name in ("1", "2"):
        write(tmp_path / "eval15" / "low" / f"{name}.png", 10)
        write(tmp_path / "eval15" / "high" / f"{name}.bmp", 102)
        write(tmp_path / "results" / f"{name}.png", 51)
    return tmp_path


@pytest.mark.parametrize(("dataset", "root"), [("lol", ""), ("pairs", "eval15")])
def test_results_are_scored_against_their_references_by_hand(lol, dataset, root):
    rows = evaluate(lol / "results", dataset, lol / root, "psnr,ssim").rows
    found = {name: estimate.value for name, estimate in rows["results"].items()}
    luminance = (2 * 0.2 * 0.4 + 1e-4) / (0.2**2 + 0.4**2 + 1e-4)
    expected = {"psnr": 20 * np.log10(5), "psnr_matched": 100, "ssim": luminance}
    assert found == pytest.approx(expected, abs=1e-3)
    assert rows["night as it is"]["psnr"].value == pytest.approx(20 * np.log10(255 / 92))


def test_a_reference_of_another_size_is_named_and_a_missing_one_refused(lol):
    write(lol / "eval15" / "high" / "2.bmp", 102, (32, 33))
    (message,) = evaluate(lol / "results", "lol", lol, "psnr").unreadable
    assert "2.bmp: not of the size of" in message
    (lol / "eval15" / "high" / "2.bmp").unlink()
    with pytest.raises(DataError, match=r"2\.png has no partner"):
        evaluate(lol / "results", "lol", lol, "psnr")


def test_among_references_of_one_name_the_ending_decides_or_they_are_refused(lol):
    write(lol / "eval15" / "high" / "1.png", 51)
    write(lol / "eval15" / "high" / "2.png", 51)
    assert evaluate(lol / "results", "lol", lol, "psnr").rows["results"]["psnr"].value == 100
    (lol / "eval15" / "high" / "2.png").rename(lol / "eval15" / "high" / "2.jpg")
    with pytest.raises(DataError, match=r"2\.bmp and .*2\.jpg could be the partner"):
        evaluate(lol / "results", "lol", lol, "psnr")
