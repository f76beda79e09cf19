"""`darken`, its command, and `RandomNight`."""

import pickle
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from pretend_gpu import GPU, GpuGenerator, pretend_gpu
from scipy.ndimage import gaussian_filter
from torch.nn import functional as F
from torchvision import tv_tensors

from conftest import SAMPLES
from n2d3_core import RandomNight, darken
from n2d3_core.augment.jpeg import compress, saved_as_jpeg
from n2d3_core.augment.nightfall import nightfall
from n2d3_core.cli import main
from n2d3_core.errors import PictureError, SettingsError
from n2d3_core.media.tensors import to_tensor
from n2d3_core.ops.filters import soft_blur


@pytest.fixture(scope="module")
def day():
    return np.array(Image.open(SAMPLES / "day" / "street_b1.jpg").resize((161, 97)))


@pytest.fixture
def picture(day):
    return torch.from_numpy(day).permute(2, 0, 1)


def test_a_sky_that_was_brighter_than_the_ground_is_darker_and_lamps_outshine_both():
    scene = np.full((120, 160, 3), (110, 105, 100), np.uint8)
    scene[:50] = 170, 200, 250
    nights = np.stack([darken(scene, seed=seed) for seed in range(8)])
    sky, ground = (np.median(part, (1, 2, 3)) for part in (nights[:, :35], nights[:, 60:90]))
    assert (sky < ground).all()
    assert ground.max() < 100
    assert np.median(nights.max((1, 2, 3))) > 200


def test_a_red_signal_outshines_a_tail_light_and_a_red_wall_does_not_shine():
    scene = np.full((480, 480, 3), 70, np.uint8)
    scene[90:102, 90:102] = scene[390:402, 90:102] = scene[270:, 270:] = 220, 30, 30
    red = np.median([darken(scene, seed=seed)[..., 0] for seed in range(7)], 0)
    assert min(red[96, 96], red[396, 96]) > 220 > 2 * red[420, 420]
    assert red[96, 110] > 1.5 * red[396, 110]


def test_a_small_green_signal_glows_and_no_other_lamp_is_green():
    scene = np.full((720, 1280, 3), 70, np.uint8)
    scene[200:207, 900:907] = 60, 240, 200
    for seed in range(5):
        night = darken(scene, seed=seed).astype(int)
        rows, columns = np.nonzero(night[..., 1] - night[..., 0] > 60)
        assert len(rows) > 3 * 7**2
        assert np.hypot(rows - 203, columns - 903).max() < 40


@pytest.mark.parametrize(("width", "close_up"), [(96, True), (192, False)])
def test_a_pale_thing_seen_close_up_is_not_put_out_as_a_sky_is(width, close_up, rng):
    day = torch.full((60, 3, 96, width), 0.3)
    day[:, :, :40] = 0.9
    night = nightfall(day, rng)
    brighter = night[:, :, :30].mean((1, 2, 3)) > night[:, :, 50:].mean((1, 2, 3))
    assert brighter.float().mean() > 0.6 if close_up else brighter.float().mean() < 0.1


def test_nothing_moves(day):
    def edges(picture):
        grey = picture.mean(2)
        return grey - gaussian_filter(grey, 2)

    night = edges(np.median([darken(day, seed=seed) for seed in range(5)], 0))
    shifts = [(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1)]
    assert max(shifts, key=lambda by: (np.roll(night, by, (0, 1)) * edges(day)).sum()) == (0, 0)


def test_strength_leads_from_the_picture_itself_to_night(day):
    assert np.array_equal(darken(day, strength=0), day)
    assert np.abs(darken(day, strength=0.01) - day.astype(int)).mean() < 4
    levels = [darken(day, strength=strength).mean() for strength in (0, 0.3, 0.6, 1)]
    assert levels == sorted(levels, reverse=True)
    assert levels[-1] < levels[0] / 2


def test_the_seed_and_the_pixels_alone_decide_the_night(day, picture):
    night = darken(day, seed=3)
    assert not np.array_equal(night, darken(day, seed=4))
    assert np.array_equal(night, darken(Image.fromarray(day), seed=3))
    assert np.array_equal(
        night, darken(torch.stack([picture.flip(2), picture]), seed=3)[1].permute(1, 2, 0)
    )


@pytest.mark.parametrize("size", [(1, 1), (2, 700), (700, 3)])
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_thin_black_and_white_pictures_stay_in_range(size, level, rng):
    night = nightfall(torch.full((2, 3, *size), level), rng)
    assert night.shape == (2, 3, *size)
    assert 0 <= night.min() <= night.max() <= 1


@pytest.mark.parametrize("wrong", [{"strength": 1.5}, {"strength": float("nan")}, {"seed": -1}])
def test_a_wrong_setting_is_named(day, wrong):
    with pytest.raises(SettingsError, match=next(iter(wrong))):
        darken(day, **wrong)


def test_soft_blur_matches_scipy_away_from_the_border():
    maps = torch.rand(1, 1, 40, 90)
    expected = gaussian_filter(maps[0, 0].numpy(), 0.03 * 60, truncate=5)
    assert np.allclose(
        soft_blur(maps, 0.03)[0, 0, 10:-10, 10:-10], expected[10:-10, 10:-10], atol=1e-4
    )


def test_the_cpus_codec_agrees_with_that_for_other_devices(day):
    pictures, quality = to_tensor(day).contiguous(), torch.full((1, 1, 1, 1), 40.0)
    saved = saved_as_jpeg(pictures, quality)
    assert F.l1_loss(saved, compress(pictures, quality)) < F.l1_loss(saved, pictures) / 2


def test_on_a_gpu_nothing_leaves_the_device_or_waits_for_it():
    with pretend_gpu() as watch:
        assert nightfall(torch.rand(2, 3, 200, 300, device=GPU), GpuGenerator()).device == GPU
    assert watch.syncs == []


def test_the_command_darkens_pictures_and_copies_labels_and_masks(tmp_path, write_pictures, capsys):
    source, out = tmp_path / "labels" / "set", tmp_path / "out"
    pictures = ["images/a.png", "images/face_mask/b.png"]
    masks = ["masks/a.png", "images/a_mask.png", "gtFine/x/a_gtFine_labelIds.png"]
    texts = ["labels/a.txt", "images/a.xml", "coco.json", "data.yaml"]
    write_pictures(source, pictures + masks)
    for name in [*texts, "notes.docx", ".hidden.txt"]:
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_bytes(b"\xef\xbb\xbf0 0.5 0.5 0.1 0.1\r\n" + name.encode())

    with pytest.raises(SystemExit, match="0"):
        main(["darken", str(source), "-o", str(out), "--seed", "5", "--strength", "0.8"])
    assert "label files copied: 7" in capsys.readouterr().out
    written = {path.relative_to(out).as_posix() for path in out.rglob("[!.]*.*")}
    assert written == {*pictures, *masks, *texts}
    for name in masks + texts:
        assert (out / name).read_bytes() == (source / name).read_bytes()
    for name in pictures:
        assert np.array_equal(Image.open(out / name), darken(source / name, seed=5, strength=0.8))


def test_one_pictures_labels_follow_its_new_name_and_replace_nothing_of_the_users(
    tmp_path, write_pictures
):
    (photo,) = write_pictures(tmp_path, ["a.jpg"])
    for name in "a.txt", "a.jpg.json", "ab.txt", "taken.txt":
        (tmp_path / name).write_text(name)
    with pytest.raises(SystemExit, match=r"taken\.txt"):
        main(["darken", str(photo), "-o", str(tmp_path / "taken.jpg")])
    assert (tmp_path / "taken.txt").read_text() == "taken.txt"
    assert not (tmp_path / "taken.jpg").exists()

    with pytest.raises(SystemExit, match="0"):
        main(["darken", str(photo), "-o", str(tmp_path / "out" / "n.png")])
    assert {p.name for p in (tmp_path / "out").glob("[!.]*")} == {"n.png", "n.txt", "n.png.json"}


@pytest.mark.parametrize("masks", ["masks", "masks/a.png"])
def test_masks_stay_masks_when_they_are_an_input_of_their_own(tmp_path, write_pictures, masks):
    write_pictures(tmp_path, ["images/a.png", "masks/a.png"])
    with pytest.raises(SystemExit, match="0"):
        main(["darken", str(tmp_path / "images"), str(tmp_path / masks), "-o", f"{tmp_path}/out"])
    copied = tmp_path / "out" / masks.removeprefix("masks/")
    assert (copied / "a.png" if copied.is_dir() else copied).read_bytes() == (
        tmp_path / "masks" / "a.png"
    ).read_bytes()


def test_a_picture_in_another_format_keeps_the_stem_of_its_labels(tmp_path, day):
    (source := tmp_path / "set").mkdir()
    Image.fromarray(day).save(source / "b.gif")
    (source / "b.txt").write_text("0 0.5 0.5 0.1 0.1")
    with pytest.raises(SystemExit, match="0"):
        main(["darken", str(source), "-o", str(tmp_path / "out")])
    assert {path.name for path in (tmp_path / "out").glob("[!.]*")} == {"b.jpg", "b.txt"}


def test_the_transform_keeps_alpha_and_sixteen_bits(day):
    transform, clear = RandomNight(p=1), np.dstack([day, day[..., 0]])
    tensor = transform(torch.from_numpy(clear).permute(2, 0, 1)).permute(1, 2, 0)
    for night in np.array(transform(Image.fromarray(clear))), tensor.numpy():
        assert np.array_equal(night[..., 3], clear[..., 3])
        assert night[..., :3].mean() < day.mean() / 2
    deep = Image.fromarray(day[..., 0] * np.uint16(257))
    assert np.array_equal(RandomNight(p=1, strength=0)(deep), deep)
    assert 255 < np.mean(transform(deep)) < np.mean(deep) / 2


def test_labels_without_pictures_are_refused(tmp_path):
    (tmp_path / "a.txt").write_text("0")
    with pytest.raises(SystemExit, match="No pictures"):
        main(["darken", str(tmp_path), "-o", str(tmp_path.with_name("unwritten"))])


def test_the_transform_changes_the_picture_alone(picture):
    target = {
        "boxes": tv_tensors.BoundingBoxes([[1, 2, 30, 40]], format="XYXY", canvas_size=(97, 161)),
        "masks": tv_tensors.Mask(picture.clone()),
        "labels": torch.tensor([3]),
    }
    night, after = RandomNight(p=1)(tv_tensors.Image(picture), target)
    assert (type(night), night.dtype, night.shape) == (tv_tensors.Image, torch.uint8, picture.shape)
    assert night.float().mean() < picture.float().mean() / 2
    assert all(after[key] is target[key] for key in target)
    assert torch.equal(after["masks"], picture)


def test_the_transform_keeps_each_kind_of_picture(day, picture):
    transform, grey = RandomNight(p=1), Image.fromarray(day).convert("L")
    night = transform(grey)
    assert (night.mode, night.size) == ("L", grey.size)
    assert np.mean(night) < np.mean(grey) / 2
    for given in picture[:1], (picture / 255).half(), picture.expand(2, 2, -1, -1, -1):
        assert ((night := transform(given)).shape, night.dtype) == (given.shape, given.dtype)
    frames = transform(tv_tensors.Video(torch.stack([picture, picture])))
    assert torch.equal(frames[0], frames[1])
    assert not torch.equal(frames[0], picture)


def test_each_picture_of_a_batch_has_its_own_chance_and_night(picture):
    batch = picture[:, :32, :32].repeat(100, 1, 1, 1)
    nights = RandomNight(p=0.3)(batch)
    changed = nights[(nights != batch).flatten(1).any(1)]
    assert 15 < len(changed) < 45
    assert len(changed.unique(dim=0)) == len(changed)


@pytest.mark.skipif(sys.platform != "linux", reason="Other kinds of worker take long to start")
def test_loader_workers_draw_different_nights_that_a_seed_repeats(picture):
    transform = pickle.loads(pickle.dumps(RandomNight(p=1)))

    def epoch():
        torch.manual_seed(1)
        loader = torch.utils.data.DataLoader(
            [picture] * 4, None, collate_fn=transform, num_workers=2, multiprocessing_context="fork"
        )
        return torch.stack(list(loader))

    assert len((nights := epoch()).unique(dim=0)) == 4
    assert torch.equal(nights, epoch())


def test_the_transform_refuses_normalised_pictures_and_wrong_settings(picture):
    with pytest.raises(PictureError, match="normalisation"):
        RandomNight(p=0)((picture / 255 - 0.45) / 0.22)
    with pytest.raises(SettingsError, match="p must"):
        RandomNight(p=50)
