import struct
import subprocess
import sys
import threading
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from n2d3_core import disentangle, translate
from n2d3_core.errors import SettingsError
from n2d3_core.inference.jobs import plan_jobs
from n2d3_core.inference.pictures import translator
from n2d3_core.inference.runner import process_files
from n2d3_core.media import atomic
from n2d3_core.media.pictures import list_pictures, read_picture
from n2d3_core.ops.threads import map_ahead
from n2d3_core.physics.regions import REGION_COLOURS


def n2d3(*arguments):
    command = [sys.executable, "-m", "n2d3_core", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def tree(folder):
    return [path.relative_to(folder).as_posix() for path in list_pictures(folder)]


def png_header(width, height):
    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(header) + chunk(b"IDAT") + chunk(b"IEND")


def test_bad_pictures_are_named_and_the_rest_are_done(tmp_path, night):
    source = tmp_path / "in"
    (source / "trip").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "trip/nuit à 東京.v2.JPG", "z.gif"):
        night.save(source / name)
    (source / "half.jpg").write_bytes((source / "a.jpg").read_bytes()[:2000])
    (source / "empty.png").touch()
    (source / "phone.heic").write_text("<html>404</html>")
    (source / "huge.png").write_bytes(png_header(20_000, 20_000))
    (source / "notes.txt").write_text("rain")

    result = n2d3("translate", source, "-o", tmp_path / "out")
    assert result.returncode == 1
    for reason in (
        "half.jpg: not a picture",
        "empty.png: the file is empty",
        "phone.heic:",
        "120,000,000 pixels",
    ):
        assert reason in result.stderr
    assert "Traceback" not in result.stderr
    assert tree(tmp_path / "out") == ["a.jpg", "a.png", "trip/nuit à 東京.v2.JPG", "z.gif.jpg"]
    assert np.array_equal(read_picture(tmp_path / "out" / "a.png"), translate(night))


def test_disentangle_paints_the_regions(tmp_path, night):
    night.save(tmp_path / "a.png")
    assert n2d3("disentangle", tmp_path / "a.png", "-o", tmp_path / "map.png").returncode == 0
    assert np.array_equal(
        read_picture(tmp_path / "map.png"), np.array(REGION_COLOURS)[disentangle(night)]
    )


def test_train_without_data_fails_in_plain_words(tmp_path):
    result = n2d3("train", "--dataset", "alderley", "--data-root", tmp_path)
    assert (result.returncode, "FRAMESB" in result.stderr, "Traceback" in result.stderr) == (
        1,
        True,
        False,
    )


def test_pictures_as_people_save_them_give_the_clean_result(tmp_path, night):
    source = tmp_path / "in"
    source.mkdir()
    exif = Image.Exif()
    exif[0x0112] = 6
    night.transpose(Image.Transpose.ROTATE_90).save(source / "phone.png", exif=exif)
    night.convert("RGBA").save(source / "alpha.png")
    night.save(source / "paint.bmp")
    night.save(source / "web.webp", lossless=True)
    for name in ("deep.png", "deep.tif"):
        cv2.imwrite(str(source / name), np.asarray(night)[..., ::-1].astype(np.uint16) * 257)
    report = process_files(translator(), source, tmp_path / "out")
    assert len(report.done) == 6
    for _, target in report.done:
        levels = read_picture(target) / (257 if target.stem == "deep" else 1)
        np.testing.assert_allclose(levels, translate(night), atol=1, err_msg=target.name)


def test_inputs_are_never_overwritten(tmp_path, write_pictures):
    photos = tmp_path / "photos"
    first, _ = write_pictures(photos, ["a.png", "trip/a.png"])
    (tmp_path / "link").symlink_to(photos)
    attempts = [
        ([photos], photos),
        ([first], photos),
        ([first], first),
        ([photos], tmp_path / "link"),
        ([photos], photos / "trip"),
        ([photos], photos / "new" / ".."),
        ([first, photos / "trip"], photos),
    ]
    for inputs, output in attempts:
        with pytest.raises(SettingsError, match="input"):
            plan_jobs(inputs, output)


def test_results_inside_the_input_folder_are_not_read_back(tmp_path, write_pictures):
    write_pictures(tmp_path, ["a.png"])
    for output in ("day", "again/day", "day"):
        process_files(translator(), tmp_path, tmp_path / output)
    assert tree(tmp_path) == ["a.png", "again/day/a.png", "day/a.png"]


def test_no_two_inputs_share_a_result(tmp_path, write_pictures):
    files = write_pictures(tmp_path, ["monday/a.png", "tuesday/a.png"])
    process_files(translator(), [file.parent for file in files], tmp_path / "out")
    assert tree(tmp_path / "out") == ["monday/a.png", "tuesday/a.png"]
    with pytest.raises(SettingsError, match="would both be written"):
        plan_jobs(files, tmp_path / "out")


def test_a_folder_without_pictures_is_an_error(tmp_path):
    with pytest.raises(SettingsError, match="No pictures"):
        plan_jobs([tmp_path], tmp_path / "out")


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    atomic.write_bytes(tmp_path / "file", b"old")
    monkeypatch.setattr(atomic.os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        atomic.write_bytes(tmp_path / "file", b"new")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("threads", [0, 1, 3])
def test_map_ahead_keeps_order_and_reads_only_a_little_ahead(threads):
    items = iter(range(10))
    results = map_ahead(lambda item: item * 2, items, threads)
    assert next(results) == 0
    assert next(items) == threads + 1
    assert list(results) == [2 * item for item in range(1, 10) if item != threads + 1]


def test_overlapping_writes_of_like_names_keep_their_own_content(tmp_path, monkeypatch):
    both_writing = threading.Barrier(2, timeout=30)
    monkeypatch.setattr(atomic.os, "fsync", lambda _: both_writing.wait())
    files = [tmp_path / ("camera" * 30 + end) for end in "12"]
    list(map_ahead(lambda file: atomic.write_bytes(file, file.name[-1].encode()), files, 2))
    assert [file.read_text() for file in files] == ["1", "2"]


def test_a_result_that_cannot_be_written_does_not_stop_the_rest(tmp_path, write_pictures):
    write_pictures(tmp_path / "in", ["a.png", "b.png"])
    (tmp_path / "out" / "a.png").mkdir(parents=True)
    report = process_files(translator(), tmp_path / "in", tmp_path / "out")
    assert [job.target.name for job in report.done] == ["b.png"]
    assert "a.png: cannot be written" in report.failures[0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA and sparse files")
def test_what_passes_a_limit_is_refused_under_a_memory_cap(tmp_path):
    (tmp_path / "pixels.png").write_bytes(png_header(30_000, 30_000))
    for name in ("bytes.jpg", "labels.txt"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(5 * 2**30)
    script = """
import resource, sys, pathlib
from n2d3_core.datasets.layout import read_labels
from n2d3_core.errors import N2D3Error
from n2d3_core.media.pictures import read_picture
resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
for file in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        (read_labels if file.suffix == ".txt" else read_picture)(file)
    except N2D3Error as error:
        print(error)
"""
    ended = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True)
    for line, limit in zip(
        ended.stdout.splitlines(), ("2 GiB", "256 MiB", "120,000,000"), strict=True
    ):
        assert limit in line
