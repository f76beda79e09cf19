import errno
import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from n2d3_core import classify, cli, disentangle, enhance, translate
from n2d3_core.enhancement.denoising import denoise
from n2d3_core.errors import SettingsError
from n2d3_core.inference.cores import Cores
from n2d3_core.inference.pictures import enhancer, translator
from n2d3_core.inference.runner import predict_files, process_files
from n2d3_core.inference.tasks import classifier
from n2d3_core.media import atomic
from n2d3_core.ops import strips
from n2d3_core.ops.resizing import resize
from n2d3_core.ops.threads import map_ahead
from n2d3_core.physics.invariant import invariant

NAMES = [f"{n}.png" for n in range(8)]


def stop_after_four(items, label):
    yield from items[:4]
    raise KeyboardInterrupt


@pytest.fixture
def stopped(tmp_path, write_pictures):
    write_pictures(tmp_path / "in", NAMES, 40)
    with pytest.raises(KeyboardInterrupt):
        process_files(enhancer(), tmp_path / "in", tmp_path / "out", progress=stop_after_four)
    return tmp_path / "in", tmp_path / "out"


def test_a_stopped_job_goes_on_but_redoes_what_has_changed(stopped, write_pictures):
    source, out = stopped
    write_pictures(source, ["1.png"], 30)
    (out / "2.png").unlink()
    report = process_files(enhancer(), source, out)
    assert [job.target.name for job in report.resumed] == ["0.png", "3.png"]
    assert (len(report.done), sorted(os.listdir(out))) == (8, [".n2d3-written", *NAMES])  # noqa: PTH208
    assert np.array_equal(Image.open(out / "1.png"), enhance(source / "1.png"))


def test_another_methods_results_are_never_taken_over(stopped):
    source, out = stopped
    assert process_files(enhancer(steps=1), source, out).resumed == []
    assert process_files(translator(), source, out).resumed == []
    assert process_files(enhancer(), source, out).resumed == []
    assert np.array_equal(Image.open(out / "0.png"), enhance(source / "0.png"))


@pytest.fixture
def four_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("predictor", "alone"), [(translator, translate), (enhancer, enhance)])
def test_a_folder_gives_exactly_what_all_threads_give_each_picture(
    tmp_path, night, four_threads, predictor, alone
):
    for width in (150, 640):
        night.resize((width, width * 9 // 16)).save(tmp_path / f"{width}.png")
    for job in process_files(predictor(), tmp_path, tmp_path / "out").done:
        assert np.array_equal(Image.open(job.target), alone(job.source))
    assert torch.get_num_threads() == 4


def test_small_pictures_share_the_cores_and_a_large_one_has_them_alone(four_threads):
    together, inside = threading.Barrier(4, timeout=30), []

    def work(pixels):
        with cores.taken(pixels):
            inside.append(pixels)
            if pixels == 100:
                together.wait()
            time.sleep(0.01)
            seen = torch.get_num_threads(), sum(inside)
            inside.remove(pixels)
            return seen

    with Cores() as cores:
        small = list(map_ahead(work, [100] * 4, cores.workers))
        large = list(map_ahead(work, [9e6, 5e6, 9e6, 5e6], cores.workers))
    assert [threads for threads, _ in small] == [1] * 4
    assert large == [(4, 9e6), (3, 5e6)] * 2
    assert list(map_ahead(lambda _: torch.get_num_threads(), [0], 1)) == [4]


def test_shards_do_each_file_once(tmp_path, write_pictures):
    write_pictures(tmp_path, NAMES)
    reports = [
        process_files(translator(), tmp_path, tmp_path / "out", shard=(n, 3)) for n in range(3)
    ]
    assert sorted(job.target.name for report in reports for job in report.done) == NAMES
    with pytest.raises(SettingsError, match="from 0 to n - 1"):
        process_files(translator(), tmp_path, tmp_path / "out", shard=(3, 3))


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_gets_one_line(tmp_path, write_pictures, monkeypatch, code):
    def refuse(*_, **__):
        raise OSError(code, os.strerror(code))

    write_pictures(tmp_path / "in", NAMES)
    monkeypatch.setattr(atomic, "write_bytes", refuse)
    with pytest.raises(SystemExit) as ending:
        cli.main(["disentangle", str(tmp_path / "in"), "-o", str(tmp_path / "out")])
    assert ending.value.code == f"n2d3: Cannot write to {tmp_path / 'out'}: {os.strerror(code)}"


def test_odd_names_work(tmp_path, write_pictures, monkeypatch):
    names = ["-dash.JPG", "two words.v1.2.png", "ночь [1].Png", "x" * 240 + ".png"]
    write_pictures(tmp_path, names)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="0"):
        cli.main(["disentangle", "-o", "out", "--", *names])
    assert {path.name for path in (tmp_path / "out").iterdir()} == {".n2d3-written", *names}


def test_strips_leave_no_seams(monkeypatch):
    monkeypatch.setattr(strips, "_PIXELS_IN_A_STRIP", 300)
    pictures, maps = torch.rand(2, 3, 101, 43), torch.rand(2, 1, 7, 60)
    expected = pictures * resize(maps, (101, 43))
    torch.testing.assert_close(strips.with_enlarged(torch.mul, pictures, maps), expected)
    tall = torch.rand(1, 3, 400, 9)
    torch.testing.assert_close(strips.with_margin(invariant, tall, 3), invariant(tall))
    in_strips = denoise(0.5 + tall / 20, 1)
    monkeypatch.setattr(strips, "_PIXELS_IN_A_STRIP", 10**6)
    torch.testing.assert_close(in_strips, denoise(0.5 + tall / 20, 1), atol=1e-5, rtol=0)


@pytest.mark.parametrize("seed", range(12))
def test_any_picture_gives_finite_results_of_its_size_and_one_region_a_pixel(seed):
    chance = np.random.default_rng(seed)
    size = np.exp(chance.uniform(0, 6, 2) * (seed > 0)).astype(int).tolist()
    picture = (chance.random((*size, 3)) * 2).clip(0, 1) ** chance.choice([0, 1, 30, 1e4])
    for method in (translate, enhance):
        result = method(picture)
        assert result.shape == picture.shape
        assert 0 <= result.min() <= result.max() <= 1
    regions = disentangle(picture)
    assert (list(regions.shape), set(np.unique(regions)) <= {0, 1, 2, 3}) == (size, True)


def test_files_are_classified_in_batches_as_they_are_alone(tmp_path, write_pictures):
    model = Path(__file__).parent / "format_1" / "classifier.safetensors"
    paths = write_pictures(tmp_path, [f"{n:02}.png" for n in range(19)])
    (tmp_path / "last.png").touch()
    labels, report = predict_files(classifier(model), tmp_path)
    assert (list(labels), len(report.failures)) == (paths, 1)
    for path, label in labels.items():
        assert label.probabilities == pytest.approx(classify(path, model).probabilities, abs=1e-6)
