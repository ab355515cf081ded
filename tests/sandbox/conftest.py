import asyncio
import sys
import textwrap
import uuid
from dataclasses import replace

import psutil
import pytest

from turnout.sandbox.confine import sandbox_status
from turnout.sandbox.policy import Policy
from turnout.sandbox.process import run_process
from turnout.sandbox.process_tree import end_tagged


class Step:
    """A step that may write `own` and read `inputs`, next to an `outside` folder that it may not touch."""

    def __init__(self, root):
        self.root = root
        self.own, self.inputs, self.outside = root / "own", root / "inputs", root / "outside"
        for folder in (self.own, self.inputs, self.outside):
            folder.mkdir()
            (folder / "file").write_text(folder.name)
        self.policy = Policy(read=(self.inputs,), write=(self.own,))
        self.env = {"PATH": "/usr/bin:/bin", "HOME": str(self.own), "TMPDIR": str(self.own)}
        self.tag = uuid.uuid4().hex
        self.output = []

    def grant(self, **changes):
        self.policy = replace(self.policy, **changes)

    @property
    def settings(self):
        return {"cwd": self.own, "env": self.env, "policy": self.policy, "tag": self.tag}

    async def run(self, *argv, **options):
        options = {"timeout": 60, "on_output": self.output.append, **options}
        return await run_process([str(word) for word in argv], **self.settings, **options)

    def succeed(self, *argv):
        self.output.clear()
        status = asyncio.run(self.run(*argv))
        assert status == 0, "".join(self.output)
        return "".join(self.output).strip()

    def shell(self, command):
        return self.succeed("sh", "-ec", command)

    def python(self, code):
        return self.succeed(sys.executable, "-c", textwrap.dedent(code))

    def attempt(self, *statements):
        """For each statement, "ok" or the name of the errno that it met."""
        return self.python(f"""
            import ctypes, errno, os, resource, socket
            for statement in {statements!r}:
                try:
                    exec(statement)
                    print("ok")
                except OSError as error:
                    print(errno.errorcode[error.errno])
        """).split()

    def survivors(self):
        """Live processes that work in the step's folder. This owes nothing to the marks that Turnout goes by."""
        return [process for process in psutil.process_iter(["cwd"]) if process.info["cwd"] == str(self.own)]


@pytest.fixture
def step(tmp_path):
    step = Step(tmp_path.resolve())
    yield step
    end_tagged(step.tag)


@pytest.fixture
def needs_abi():
    def check(abi):
        if sandbox_status().abi < abi:
            pytest.skip(f"needs Landlock ABI {abi}")

    return check


@pytest.fixture(params=["newest", "2"])
def any_abi(request, monkeypatch, needs_abi):
    """Runs a test twice: as this kernel is, and as an old one would be."""
    needs_abi(2)
    if request.param != "newest":
        monkeypatch.setenv("TURNOUT_LANDLOCK_ABI", request.param)
