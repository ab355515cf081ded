"""Contestants take turns, each in a process and a folder of its own.

A contestant is a generator function of its folder. It sets itself up, and then yields one sample after another: a
dictionary of numbers.
"""

import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

QUICK = os.environ.get("QUICK", "") not in ("", "0")
# Not the temporary folder, which may be in memory, where a commit costs nothing.
OUTPUT = Path(__file__).parent.with_name(".bench")

_samples = None


def sized(full, quick):
    """The size for a full run, or the smaller one under QUICK=1."""
    return quick if QUICK else full


def timed(function, *values, **named):
    """Seconds on the wall clock, and what the function returned."""
    start = time.perf_counter()
    result = function(*values, **named)
    return time.perf_counter() - start, result


def wait_for(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"nothing came of {condition.__qualname__} in {seconds} seconds"
        time.sleep(0.1)
    return value


def new_process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def interleave(folder, contestants, rounds, warm_up=1):
    """Each contestant's medians, by name. The order rotates, so that nobody always runs after the same peer."""
    names, samples = list(contestants), {name: [] for name in contestants}
    folders = {name: Path(tempfile.mkdtemp(dir=folder)) for name in names}
    with ExitStack() as stack:
        processes = {name: stack.enter_context(new_process()) for name in names}
        for name in names:
            processes[name].submit(_begin, contestants[name], folders[name]).result()
            stack.callback(processes[name].submit, _end)
        for number in range(warm_up + rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                before = _commits(folders[name])
                sample = processes[name].submit(_next).result()
                samples[name].append(sample | {"commits": _commits(folders[name]) - before})
    return {name: _medians(taken[warm_up:]) for name, taken in samples.items()}


def alone(folder, contestant, rounds=1, warm_up=0):
    """The medians of one contestant that has nothing to be compared with."""
    return interleave(folder, {"": contestant}, rounds, warm_up)[""]


def _medians(samples):
    return {key: median(sample[key] for sample in samples) for key in samples[0]}


def _commits(folder):
    """SQLite counts write transactions in bytes 8 to 11 of its WAL index: https://sqlite.org/walformat.html

    This must be read from outside, since a process that closes the file loses its locks on it.
    """
    indexes = [*folder.glob("*-shm"), *folder.glob("home/*-shm")]
    return sum(int.from_bytes(path.read_bytes()[8:12], sys.byteorder) for path in indexes)


def _begin(contestant, folder):
    global _samples
    _samples = contestant(folder)


def _next():
    return next(_samples)


def _end():
    _samples.close()
