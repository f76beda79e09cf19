"""Wall time and peak memory, of a call or of a command with all its children."""

import contextlib
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from typing import NamedTuple

import psutil

_LOOK_EVERY = 0.02


class Cost(NamedTuple):
    seconds: float
    gigabytes: float
    printed: str


def best_seconds(work: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def run_python(*arguments: object) -> Cost:
    """Memory is the largest resident size seen in fifty looks a second."""
    with tempfile.TemporaryFile("w+") as printed, tempfile.TemporaryFile("w+") as errors:
        began, peak = time.perf_counter(), 0
        command = [sys.executable, *map(str, arguments)]
        process = psutil.Popen(command, stdout=printed, stderr=errors)
        family, looks = [process], 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                if (looks := looks + 1) % 25 == 0:  # Listing children is slow.
                    family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(_LOOK_EVERY)
        seconds = time.perf_counter() - began
        for file in (printed, errors):
            file.seek(0)
        if process.returncode:
            sys.stderr.write(errors.read())
            raise subprocess.CalledProcessError(process.returncode, command)
        return Cost(seconds, peak / 1e9, printed.read())
