import os
import zipfile
from pathlib import Path

import lpips
import pytest
import torch
from torch import nn

from n2d3_core.errors import ModelError
from n2d3_core.media.torch_files import load_weights

both_formats = pytest.mark.parametrize("zipped", [True, False], ids=["zip", "old"])


def save(stored, path, zipped):
    torch.save(stored, path, _use_new_zipfile_serialization=zipped)
    return path


@both_formats
def test_tensors_come_back_as_they_were_saved(tmp_path, zipped):
    whole, stored = torch.rand(4, 6), nn.BatchNorm2d(2).state_dict()
    stored |= {"whole": whole, "view": whole.T[1::2, 1:], "half": whole.half()}
    stored |= {"empty": torch.empty(0, 3), "parameter": nn.Parameter(whole.double())}
    found = load_weights(save(stored | {"epoch": 3}, tmp_path / "a.pth", zipped))
    torch.testing.assert_close(found, stored, atol=0, rtol=0)


def test_a_file_that_python_2_saved_from_cuda():
    file = Path(lpips.__file__).parent / "weights" / "v0.1" / "vgg.pth"
    assert b"U\x06cuda:0" in file.read_bytes()  # U starts a string of Python 2.
    expected = torch.load(file, "cpu", weights_only=False)
    torch.testing.assert_close(load_weights(file), expected, atol=0, rtol=0)


@both_formats
def test_a_file_that_ends_anywhere_is_called_cut_short(tmp_path, zipped):
    whole = save(nn.Linear(2, 1).state_dict(), file := tmp_path / "a.pth", zipped).read_bytes()
    for length in range(len(whole)):
        file.write_bytes(whole[:length])
        with pytest.raises(ModelError, match=r"a\.pth: cut short"):
            load_weights(file)


@both_formats
def test_other_objects_are_refused_and_run_no_code(tmp_path, zipped):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for stored in ({"weight": MakesAFolder()}, nn.Linear(1, 1), [torch.ones(1)]):
        with pytest.raises(ModelError, match="holds more than plain tensors"):
            load_weights(save(stored, tmp_path / "a.pth", zipped))
    assert not (tmp_path / "ran").exists()


def test_foreign_files_are_not_called_cut_short(tmp_path):
    (file := tmp_path / "a.pth").write_text("<html>Not found</html>")
    with pytest.raises(ModelError, match="not a PyTorch file"):
        load_weights(file)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("notes.txt", "no tensors")
    with pytest.raises(ModelError, match="holds more than plain tensors"):
        load_weights(file)
