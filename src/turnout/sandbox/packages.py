"""Python environments with the packages that a workflow asks for, built once with uv and shared by every run."""

import asyncio
import fcntl
import hashlib
import json
import os
import shutil
import sys
import tempfile
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from platformdirs import user_cache_path

from turnout.error_codes import ErrorCode
from turnout.errors import Failure, quoted
from turnout.sandbox.environment import inherited_environment
from turnout.sandbox.files import remove_tree
from turnout.sandbox.policy import Policy
from turnout.sandbox.process import run_process

INSTALL_TIMEOUT_SECONDS = 900
MAX_ERROR_LENGTH = 2000


@dataclass(frozen=True)
class Python:
    """An interpreter for a step's processes."""

    executable: Path
    read: tuple[Path, ...] = ()
    """What a step's policy must add in order to use it."""


def packages_folder() -> Path:
    """The cache folder that holds every built environment."""
    return (user_cache_path("turnout") / "packages").resolve()


async def python_with(packages: Sequence[str], script: str | None = None, *, hidden: Sequence[Path] = ()) -> Python:
    """A Python with these packages and those in the PEP 723 header of `script`, which is source text.

    Installing may run a package's build code, which cannot read the `hidden` paths.
    """
    requirements = sorted({text.strip() for text in (*packages, *_header_dependencies(script or ""))})
    if not requirements:
        return Python(Path(sys.executable))
    key = json.dumps([os.path.realpath(sys.executable), sys.version, requirements])
    folder = packages_folder() / hashlib.sha256(key.encode()).hexdigest()[:24]
    if not (folder / "ready").exists():
        _check_requirements(requirements)
        await _build(folder, requirements, hidden)
    return Python(folder / "bin" / "python", (folder,))


def _header_dependencies(script: str) -> list[str]:
    lines = [line.rstrip() for line in script.removeprefix("\ufeff").split("\n")]
    if "# /// script" not in lines:
        return []
    rest = lines[lines.index("# /// script") + 1 :]
    comments = [line[2:] for line in takewhile(lambda line: line == "#" or line.startswith("# "), rest)]
    if "///" not in comments:
        raise _bad_header('has no closing "# ///" line')
    try:
        header = tomllib.loads("\n".join(comments[: comments.index("///")]))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise _bad_header(f"is not TOML: {error}") from None
    if "requires-python" in header:
        _check_python(str(header["requires-python"]))
    dependencies = header.get("dependencies", [])
    if not isinstance(dependencies, list) or not all(isinstance(item, str) for item in dependencies):
        raise _bad_header('needs "dependencies" to be a list of strings')
    return dependencies


def _check_python(wanted: str) -> None:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    running = ".".join(map(str, sys.version_info[:3]))
    try:
        is_compatible = running in SpecifierSet(wanted)
    except InvalidSpecifier:
        raise _bad_header(f'has "{wanted}" for "requires-python". Write it like ">=3.11"') from None
    if not is_compatible:
        raise _bad_header(f"asks for Python {wanted}, but Turnout runs on {running}. Change one of them")


def _check_requirements(requirements: Sequence[str]) -> None:
    from packaging.requirements import InvalidRequirement, Requirement

    for text in requirements:
        try:
            Requirement(text)
        except (InvalidRequirement, RecursionError):
            message = f'"{text[:200]}" is not a package requirement. Write it like "pandas>=2".'
            raise Failure(ErrorCode.BAD_PACKAGES, message) from None


def _bad_header(problem: str) -> Failure:
    return Failure(ErrorCode.BAD_PACKAGES, f'The "# /// script" header of the script {problem}.')


async def _build(folder: Path, requirements: Sequence[str], hidden: Sequence[Path]) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = os.open(folder.with_suffix(".lock"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        while not _try_lock(lock):  # noqa: ASYNC110 (the holder may be another process)
            await asyncio.sleep(0.05)
        if (folder / "ready").exists():
            return
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)  # whatever a crash left
        await _run_uv(folder, lock, ["venv", "--quiet", "--no-project", "--python", sys.executable, str(folder)])
        await _install(folder, lock, requirements, hidden)
        (folder / "ready").touch()
    except _UvFailed as error:
        raise Failure(ErrorCode.INSTALL_FAILED, f"Could not install {quoted(requirements)}: {error}") from None
    finally:
        os.close(lock)


async def _install(folder: Path, lock: int, requirements: Sequence[str], hidden: Sequence[Path]) -> None:
    """Install in the sandbox. uv's settings and local packages may be anywhere, so all but `hidden` can be read."""
    cache = (folder.parent / (await _run_uv(folder, lock, ["cache", "dir"])).splitlines()[-1]).resolve()
    cache.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix="turnout-install-")).resolve()
    policy = Policy(
        read=(Path("/"),), write=(folder, cache, scratch, *_local_sources(requirements)), hidden=tuple(hidden)
    )
    # Steps cannot write bytecode there, and would otherwise compile every import on every run.
    arguments = ["pip", "install", "--quiet", "--compile-bytecode", "--python", str(folder), "--", *requirements]
    try:
        await _run_uv(folder, lock, arguments, policy, {"TMPDIR": str(scratch)})
    finally:
        await asyncio.to_thread(remove_tree, scratch)


def _local_sources(requirements: Sequence[str]) -> list[Path]:
    """The folders of requirements such as "tools @ file:///src/tools", in which build backends write."""
    from packaging.requirements import Requirement

    urls = (urlsplit(Requirement(text).url or "") for text in requirements)
    return [Path(unquote(url.path)).resolve() for url in urls if url.scheme in ("file", "") and url.path]


def _try_lock(fd: int) -> bool:
    try:
        fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class _UvFailed(Exception):
    pass


async def _run_uv(
    folder: Path,
    lock: int,
    arguments: Sequence[str],
    policy: Policy | None = None,
    env: Mapping[str, str] | None = None,
) -> str:
    """Run uv and return what it printed."""
    from uv import find_uv_bin

    # Building a package runs its code, so uv gets its own settings but none of Turnout's keys.
    settings = [name for name in os.environ if name.startswith(("UV_", "XDG_"))]
    output: list[str] = []
    try:
        status = await run_process(
            [find_uv_bin(), "--color=never", *arguments],
            cwd=folder.parent,
            env=inherited_environment(["HOME", "TMPDIR", "NETRC", *settings]) | dict(env or {}),
            policy=policy,
            tag=str(folder),
            timeout=INSTALL_TIMEOUT_SECONDS,
            on_output=output.append,
            pass_fds=[lock],  # if Turnout dies, the lock is held until uv has stopped writing
        )
    except TimeoutError:
        raise _UvFailed(f"uv took more than {INSTALL_TIMEOUT_SECONDS} seconds.") from None
    if status != 0:
        raise _UvFailed("".join(output).strip()[-MAX_ERROR_LENGTH:])
    return "".join(output)
