"""The watchdog's program. See `watchdog`, which runs it with `python -I -S` and Turnout's import path as arguments."""

import os
import signal
import sys
from contextlib import suppress


def programs_left_running() -> dict[tuple[int, int], int]:
    """Read Turnout's reports until it is gone. Returns each remaining program's mark with its pid, or 0 if unknown."""
    running = {}
    for line in sys.stdin:
        verb, tag, serial, pid = line.split()
        if verb == "watch":
            running[int(tag), int(serial)] = int(pid)
        else:
            del running[int(tag), int(serial)]
    return running


def kill_all(running: dict[tuple[int, int], int]) -> None:
    # Process groups go first, because that is instant. Finding the daemons that left them takes a slow import.
    for pid in filter(None, running.values()):
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
    sys.path[:0] = sys.argv[1:]
    from turnout.sandbox.process_tree import Mark, end_marked

    end_marked([Mark(*mark) for mark in running], sessions=filter(None, running.values()))


if __name__ == "__main__" and (left := programs_left_running()):
    kill_all(left)
