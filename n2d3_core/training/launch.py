"""Call a function in several processes, under torchrun, from a notebook or a script."""

import logging
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import cloudpickle
from tqdm import tqdm

from n2d3_core.errors import N2D3Error, TrainingError


def launch(function: Callable[[], object], processes: int) -> None:
    """cloudpickle takes along what a notebook's cells, or a user's own files, have defined."""
    for name, module in list(sys.modules.items()):
        if name.startswith("n2d3_plugin_"):  # Other processes could not import it by that name.
            cloudpickle.register_pickle_by_value(module)
    with tempfile.TemporaryDirectory() as private:
        (file := Path(private) / "function.pickle").write_bytes(cloudpickle.dumps(function))
        command = [sys.executable, "-m", __name__, str(file), str(processes)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with subprocess.Popen(command, env=environment) as torchrun:
            try:
                torchrun.wait()
            except KeyboardInterrupt:  # If it were killed, its workers would go on training.
                torchrun.terminate()
                torchrun.wait()
                raise
    if torchrun.returncode:
        raise TrainingError("The training processes stopped. Their messages are above.")


def _supervise(file: str, processes: str) -> None:
    """torchrun, without its own tracebacks. It still logs the exit code of a worker that fails."""
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.api import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    logging.disable(logging.WARNING)
    try:
        run.main(["--standalone", f"--nproc-per-node={processes}", "-m", __spec__.name, file])
    except (SignalException, ChildFailedError):
        sys.exit(1)


def _work(file: str) -> None:
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which a stopped process would leak.
    try:
        cloudpickle.loads(Path(file).read_bytes())()
    except N2D3Error as error:
        sys.exit(f"n2d3: {error}")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The caller reports an interruption, once.
    if len(sys.argv) > 2:
        _supervise(*sys.argv[1:])
    else:
        _work(sys.argv[1])
