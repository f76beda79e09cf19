"""Call a function in several processes, under torchrun, from a notebook or a script."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import cloudpickle

from n2d3_core.errors import N2D3Error, TrainingError


def launch(function: Callable[[], object], processes: int) -> None:
    """cloudpickle takes along what a notebook's cells, or a user's own files, have defined."""
    for name, module in list(sys.modules.items()):
        if name.startswith("n2d3_plugin_"):  # Other processes could not import it by that name.
            cloudpickle.register_pickle_by_value(module)
    torchrun = ["torch.distributed.run", "--standalone", f"--nproc-per-node={processes}"]
    with tempfile.TemporaryDirectory() as private:
        (file := Path(private) / "function.pickle").write_bytes(cloudpickle.dumps(function))
        ended = subprocess.run(
            [sys.executable, "-m", *torchrun, "-m", __name__, str(file)],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    if ended.returncode:
        raise TrainingError("The training processes stopped. Their messages are above.")


if __name__ == "__main__":
    try:
        cloudpickle.loads(Path(sys.argv[1]).read_bytes())()
    except N2D3Error as error:
        sys.exit(f"n2d3: {error}")
