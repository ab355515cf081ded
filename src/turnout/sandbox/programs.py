"""Finding installed programs, and the paths that they must be able to read inside the sandbox."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_IN_A_PREFIX = ("bin", "lib", "lib64", "pyvenv.cfg", "ssl/openssl.cnf", "ssl/cacert.pem")


def find_program(command: str, folder: Path, path: str | None = None) -> Path | None:
    """Look for a bare name on the PATH, and for anything else from `folder`."""
    named = folder / os.path.expanduser(command) if "/" in command else command
    return Path(os.path.abspath(found)) if (found := shutil.which(named, path=path)) else None


def installation_paths(executable: Path) -> Iterator[Path]:
    """A program, the code of the virtual environment, prefix or npm folder that it is in, and its interpreter."""
    real = executable.resolve()
    programs = [executable, real, real.with_name("python").resolve(), executable.with_name("python").resolve()]
    yield real
    if packages := [folder for folder in real.parents if folder.name == "node_modules"]:
        yield packages[-1]
        programs += [Path(node).resolve()] if (node := shutil.which("node")) else []
    for program in programs:
        if program.parent.name == "bin":
            yield from ((program.parent.parent / part).resolve() for part in _IN_A_PREFIX)


def npm_version(executable: Path, package: str) -> str | None:
    """The version of the npm package that installed a program, or None if it came from elsewhere."""
    for folder in executable.resolve().parents:
        with suppress(OSError, ValueError, KeyError):
            if (manifest := json.loads((folder / "package.json").read_bytes()))["name"] == package:
                return str(manifest["version"])
    return None
