"""Makes the programs that Turnout starts die with it, even when it is killed with SIGKILL.

A watchdog process reads a pipe on which Turnout reports each program that it starts and ends. The kernel closes the
pipe when Turnout dies, and the watchdog then kills whatever is still running. PR_SET_PDEATHSIG would not do: it
reaches only a direct child, fires when the spawning thread ends, and does not exist on macOS.
"""

import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

from turnout.sandbox.process_tree import Mark

_PROGRAM = Path(__file__).with_name("watchdog_process.py")


class Watchdog:
    """Turnout's end of the pipe. The process starts on first use, and again if somebody has killed it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._watched: dict[Mark, int] = {}

    def watch(self, mark: Mark, pid: int = 0) -> None:
        """Call this before starting a program, so that it is never unwatched, and again once its pid is known."""
        with self._lock:
            self._watched[mark] = pid
            if not self._send("watch", mark, pid):
                self._start()

    def forget(self, mark: Mark) -> None:
        with self._lock:
            del self._watched[mark]
            self._send("forget", mark)

    def _send(self, verb: str, mark: Mark, pid: int = 0) -> bool:
        """Returns whether a watchdog was there to read the line."""
        with suppress(BrokenPipeError):
            if self._process and self._process.stdin:
                self._process.stdin.write(f"{verb} {mark.tag} {mark.serial} {pid}\n".encode())
                return True
        return False

    def _start(self) -> None:
        import_path = [str(Path(__file__).parents[2]), *sys.path]
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", str(_PROGRAM), *import_path],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,  # so that a signal to Turnout's process group spares it
        )
        for mark, pid in self._watched.items():
            self._send("watch", mark, pid)


watchdog = Watchdog()
