"""A user's files are never replaced, deleted or passed over unseen."""

import re
import shutil
import subprocess
import sys

import pytest
from PIL import Image
from test_video_tracks import write_clip

from n2d3_core import cli, export, train
from n2d3_core.errors import OutputError, SettingsError
from n2d3_core.inference.ledger import Ledger
from n2d3_core.inference.pictures import disentangler, enhancer
from n2d3_core.inference.runner import process_files
from n2d3_core.media import atomic


def status_of(*arguments):
    with pytest.raises(SystemExit) as ending:
        cli.main(list(map(str, arguments)))
    return ending.value.code


@pytest.mark.parametrize("command", ["translate", "enhance", "disentangle"])
def test_a_users_file_is_replaced_only_on_request(tmp_path, write_pictures, command):
    write_pictures(tmp_path / "in", ["a.png", "trip/b.png"], 40)
    (own,) = write_pictures(out := tmp_path / "out", ["trip/b.png"])
    content = own.read_bytes()
    for arguments in ([tmp_path / "in", "-o", out], [tmp_path / "in" / "a.png", "-o", own]):
        message = status_of(command, *arguments)
        assert str(own) in message
        assert "--overwrite" in message
    assert (own.read_bytes(), (out / "a.png").exists()) == (content, False)
    assert status_of(command, tmp_path / "in", "-o", out, "--overwrite") == 0
    assert own.read_bytes() != content


def test_our_results_are_replaced_until_the_user_edits_them(tmp_path, write_pictures):
    source, out, moved = (tmp_path / name for name in ("in", "out", "moved"))
    write_pictures(source, ["trip/a.png"], 40)
    write_clip(source / "b.mp4")
    process_files(enhancer(), source, out)
    shutil.copytree(out, moved, copy_function=shutil.copyfile)
    assert len(process_files(enhancer(steps=1), source, moved).done) == 2
    assert len(process_files(disentangler(), source / "trip", moved / "trip").done) == 1
    assert len(process_files(enhancer(), source, moved).done) == 2
    Image.open(edited := moved / "trip" / "a.png").rotate(5).save(edited)
    (moved / "b.mp4").write_bytes(b"cut by hand")
    with pytest.raises(OutputError, match=r"b\.mp4, .*a\.png"):
        process_files(enhancer(), source, moved)


def test_a_file_that_appears_during_a_job_is_safe(tmp_path):
    (ledger := Ledger(tmp_path)).refuse_foreign([path := tmp_path / "a.png"])
    path.write_text("mine")
    with pytest.raises(OutputError):
        ledger.write(path, b"ours")
    assert path.read_text() == "mine"


def test_export_keeps_a_users_model(tmp_path):
    (path := tmp_path / "model.onnx").write_text("mine")
    with pytest.raises(OutputError, match="--overwrite"):
        export(path)


def test_every_file_that_is_passed_over_is_counted(tmp_path, write_pictures, capsys):
    write_pictures(source := tmp_path / "in", ["a.png", ".hidden.png"])
    write_clip(source / "b.mp4")
    (source / "notes.txt").write_text("rain")
    assert status_of("disentangle", source, "-o", tmp_path / "out") == 0
    counted = r"3 passed over, .*: \.hidden\.png, b\.mp4, notes\.txt"
    assert re.search(counted, capsys.readouterr().out)


def test_an_entry_that_cannot_be_opened_does_not_stop_the_rest(tmp_path, write_pictures):
    write_pictures(source := tmp_path / "in", ["z.png"])
    (source / "loop").symlink_to("loop")
    report = process_files(disentangler(), source, tmp_path / "out")
    assert (len(report.done), report.passed_over) == (1, [source / "loop"])


def test_whoever_may_write_to_a_folder_may_record_results_there(tmp_path):
    tmp_path.chmod(0o777)
    Ledger(tmp_path).write(tmp_path / "a.png", b"ours")
    assert (tmp_path / ".n2d3-written").stat().st_mode & 0o777 == 0o666


@pytest.mark.parametrize("name", ["day.heic", "day.gif", "day.DNG", "day.svg", "day.mpg"])
def test_a_files_name_never_becomes_a_folder(tmp_path, write_pictures, name):
    (picture,) = write_pictures(tmp_path / "in", ["a.png"])
    with pytest.raises(SettingsError, match=r"must end in one of \.avif"):
        process_files(enhancer(), picture, tmp_path / name)
    with pytest.raises(SettingsError, match="need a folder"):
        process_files(enhancer(), picture.parent, tmp_path / name)
    assert not (tmp_path / name).exists()


def leave_partial(writer, path):
    script = (
        f"import os, pathlib, sys; from n2d3_core.media.atomic import {writer} as writer\n"
        "with writer(pathlib.Path(sys.argv[1])) as partial: partial.touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)


def test_what_a_killed_video_job_left_goes_with_the_next(tmp_path):
    leave_partial("replacing_slowly", path := tmp_path / "a.mp4")
    assert len(list(tmp_path.glob("*.partial"))) == 1
    with atomic.replacing_slowly(path) as partial:
        partial.touch()
    assert list(tmp_path.iterdir()) == [path]


def test_training_deletes_only_its_own_temporary_files(tiny, tmp_path):
    run = tmp_path / "run"
    leave_partial("replacing", run / "another job's.png")
    (run / ".notes.partial").touch()
    others = set(run.glob("*.partial"))
    leave_partial("replacing", run / "checkpoint.safetensors")
    train(**tiny | {"steps": 1})
    assert set(run.glob("*.partial")) == others
    assert len(others) == 2
