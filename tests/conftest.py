from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

SAMPLES = Path(__file__).parents[1] / "data" / "samples"


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def rng():
    return torch.Generator().manual_seed(0)


@pytest.fixture(scope="session")
def night():
    """A real night photo, small and of odd size."""
    return Image.open(SAMPLES / "night" / "yokohama_posz.jpg").resize((161, 97))


@pytest.fixture
def write_pictures():
    def write(folder, names, brightness=255):
        for index, name in enumerate(names):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            noise = np.random.default_rng([index, brightness]).integers(brightness, size=(9, 12, 3))
            Image.fromarray(noise.astype(np.uint8)).resize((96, 72)).save(folder / name)
        return [folder / name for name in names]

    return write


@pytest.fixture
def tiny(tmp_path, write_pictures):
    """Settings for a run of a second or two, with every loss on and nothing to download."""
    write_pictures(tmp_path / "data" / "night", ["a.png", "b.png", "c.png"], brightness=60)
    write_pictures(tmp_path / "data" / "day", ["a.png", "b.png"])
    return {
        "dataset": "folder",
        "data_root": str(tmp_path / "data"),
        "run_dir": str(tmp_path / "run"),
        "device": "cpu",
        "preset": "fast",
        "critic": "patchgan",
        "late_share": 0,
        "width": 4,
        "critic_width": 4,
        "crop_height": 64,
        "crop_width": 64,
        "patches": 16,
        "identity_weight": 0.1,
        "steps": 12,
    }


@pytest.fixture
def street_set(tmp_path):
    """Sky above road, in the layout for segmentation. The night's sky is as dark as its road."""
    mask = np.zeros((32, 64), np.uint8)
    mask[:16], mask[14:18] = 10, 255
    for split, sky in (("train", 230), ("test_day", 230), ("test_night", 20)):
        picture = np.full((32, 64, 3), 20, np.uint8)
        picture[:16] = sky
        for kind, array in (("images", picture), ("masks", mask)):
            (folder := tmp_path / "streets" / split / kind).mkdir(parents=True)
            for name in ("a.png", "b.png"):
                Image.fromarray(array).save(folder / name)
    return tmp_path / "streets"
