"""What one step may reach. The file tools, the kernel's rules and the agent's prompt all come from here."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from turnout.sandbox.file_guard import FileGuard
from turnout.sandbox.files import Denied, Mode, open_regular, real_path, within

# A step that could change these would be running outside the sandbox the next time that Turnout starts.
INSTALLATION = (
    Path(__file__).resolve().parent.parent,
    *(Path(sys.prefix, part).resolve() for part in ("bin", "lib", "pyvenv.cfg")),
)


@dataclass(frozen=True)
class Policy:
    """The files, sockets and network that one step may use.

    Paths are absolute and already resolved. One that has since become a link grants nothing.
    """

    read: tuple[Path, ...] = ()
    write: tuple[Path, ...] = ()
    hidden: tuple[Path, ...] = ()
    """Never reachable, whatever is granted."""
    protected: tuple[Path, ...] = ()
    """Never writable, whatever is granted."""
    withheld: tuple[Path, ...] = ()
    """Output files that hold another step's secret. They can be listed, but not opened."""
    network: bool = True
    sockets: tuple[Path, ...] = ()
    on_network: Callable[[], object] | None = None
    """With the network off, on Linux, this is called whenever a process tries to use it."""
    guard: FileGuard | None = None
    """Set behind a question, if some files are to be read from the copies that the person approved."""
    remedy: str | None = None
    """What a refusal advises, for an agent that has no settings by which a path could be granted."""

    @property
    def unreadable(self) -> tuple[Path, ...]:
        return self.hidden + self.withheld

    @property
    def unwritable(self) -> tuple[Path, ...]:
        return self.unreadable + self.protected + INSTALLATION

    def resolve(self, path: Path, *, write: bool = False) -> Path:
        """The real path, or Denied. To use the file call `open`, which is safe against a link appearing meanwhile."""
        real = Path(self._check_access(path, write=True) if write else self._path_to_read(path))
        if real_path(real) != str(real):  # at a loop, realpath gives up and leaves the later links in place
            raise Denied(f"{path} leads through a loop of links. Name the file itself.")
        return real

    def open(self, path: Path, mode: Mode) -> BinaryIO:
        """Open a regular file that the step may use. Writing creates its folders."""
        if mode == "rb":
            return open_regular(self._path_to_read(path), mode)
        file = open_regular(real := self._check_access(path, write=True), mode)
        if self.guard:
            self.guard.permits(real, "replace")
        return file

    def describe(self, shown: Callable[[Path], str] = str) -> str:
        """The policy in words, for an agent's prompt. `shown` spells a path."""
        unchangeable = (path for path in self.protected if _is_granted(str(path), self.write))
        lines = [
            *_section("You can read and write:", map(shown, self.write)),
            *_section("You can read:", (shown(path) for path in self.read if path not in self.write)),
            *_section("You cannot change:", map(shown, unchangeable)),
            *_section("You can connect to these Unix sockets:", map(str, self.sockets)),
            "Commands can also use the system's programs and libraries. Every other path is closed.",
            f"Network access is {'on' if self.network else 'off'}.",
        ]
        return "\n".join(lines)

    def _path_to_read(self, path: Path) -> str:
        """The file's approved copy if it has one. A step may read that if it may read either of the two."""
        copy = self.guard.copy_of(real_path(path)) if self.guard else None
        if copy and _is_granted(copy, self.read):
            return copy
        real = self._check_access(path, write=False)
        return copy or real

    def _check_access(self, path: Path, write: bool) -> str:
        real = real_path(path)
        named = real if real == str(path) else f"{path} (which leads to {real})"
        if _is_excluded(real, self.hidden):
            raise Denied(f"{named} is private to Turnout. No setting grants it.")
        if _is_excluded(real, self.withheld):
            raise Denied(withheld_reason(named))
        if write and _is_excluded(real, self.unwritable):
            raise Denied(f"{named} is part of the workflow's definition or code. No setting lets a step write it.")
        if not _is_granted(real, self.write if write else self.write + self.read):
            verb = "write" if write else "read"
            if self.remedy:
                raise Denied(f"You may not {verb} {named}. {self.remedy}")
            raise Denied(f"This step may not {verb} {named}. To allow it, add the path to additional_{verb}_paths.")
        return real


def withheld_reason(path: str | Path) -> str:
    return (
        f"{path} holds a secret that this step was not granted. To let the step read it, add the file to its "
        "context_dependencies."
    )


def _is_granted(real: str, grants: Iterable[Path]) -> bool:
    return any(within(real, str(grant)) for grant in grants)


def _is_excluded(real: str, excluded: Iterable[Path]) -> bool:
    if sys.platform == "darwin":  # whose file names are case-insensitive
        return any(within(real.casefold(), str(path).casefold()) for path in excluded)
    return _is_granted(real, excluded)


def _section(heading: str, paths: Iterable[str]) -> list[str]:
    items = [f"- {path}" for path in dict.fromkeys(paths)]
    return [heading, *items] if items else []
