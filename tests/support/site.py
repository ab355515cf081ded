"""An installation for one test: its own home and workflows, reached through the command and the Python API."""

import json
import os
import re
import subprocess
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile

import psutil

from support import commands
from turnout import Turnout

COMMAND = commands.COMMAND

CRASH = r'File ".*/(bin/turnout|support/fork_server.py)", line'
"""The command's own traceback, as opposed to that of a script which it reports."""

PRELUDE = """\
import json, os, sys, time
from pathlib import Path
DB = Path(os.environ["DB_PATH"]).parent
with open(DB / "trail", "a") as trail:
    print({id!r}, file=trail)
"""
BLOCK = 'while not (DB / "release").exists(): time.sleep(0.02)\n'


def script(id, to=None, code="", **fields):
    """A scripted step that adds its id to db/trail and then runs `code`. `Site.workflow` moves it to main.py."""
    return {"type": "regular", "id": id, "next_step_id": to, "code": PRELUDE.format(id=id) + code} | fields


def agent(id, description="Do it.", to=None, **fields):
    return {"type": "message_sequence", "id": id, "description": description, "next_step_id": to} | fields


def writes(name, content):
    """Script text that writes a JSON file to the output folder."""
    return f"Path({name!r}).write_text({json.dumps(content)!r})\n"


def trail(folder):
    """The scripts that have started, in order."""
    path = folder / "db/trail"
    return path.read_text().split() if path.exists() else []


def release(folder):
    """Let the scripts that stand at BLOCK go on."""
    save(folder / "db/release", "")


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content, indent=2)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def visited(run):
    return [visit.step_id for visit in run.steps]


def output(run, name):
    """The text of a file under the run's execution/ folder."""
    return Path(run.folder, "execution", name).read_text()


def eventually(condition, seconds=60, pause=0.02):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return value


def processes_under(folder):
    """Live processes that work in the folder, as a step's do."""
    return [p.pid for p in psutil.process_iter(["cwd"]) if p.info["cwd"] and Path(p.info["cwd"]).is_relative_to(folder)]


class Site:
    def __init__(self, root):
        self.root = root
        self.home = root / "home"
        self.flows = root / "flows"
        self.flows.mkdir()
        self._processes = []

    @cached_property
    def api(self):
        return Turnout(self.home)

    def workflow(self, steps, name="flow", *, orphans=(), configs=None, evaluation=(), manifest=None, files=None):
        """Write a workflow's folder, or write over it. `files` maps further paths to text, bytes or JSON values."""
        folder = self.flows / name

        def extract_code(value):
            if isinstance(value, list | tuple):
                return [extract_code(entry) for entry in value]
            if not isinstance(value, dict):
                return value
            if "code" in value:
                save(folder / "learnings" / value["id"] / "main.py", value["code"])
            return {key: extract_code(entry) for key, entry in value.items() if key != "code" and entry is not None}

        contents = {
            "planning/plan.json": extract_code({"steps": steps, "orphan_steps": orphans or None}),
            "planning/step_config.json": configs
            and {"steps": [{"id": k, "agent_configs": v} for k, v in configs.items()]},
            "evaluation/evaluation_plan.json": evaluation and {"steps": extract_code(evaluation)},
            "workflow.json": manifest,
        }
        for path, content in {**{path: value for path, value in contents.items() if value}, **(files or {})}.items():
            save(folder / path, content)
        return folder

    def cli(self, *words, status=0, stdin=""):
        with TemporaryFile("w+") as given, TemporaryFile("w+") as out, TemporaryFile("w+") as err:
            given.write(stdin)
            given.seek(0)
            self._processes.append(process := commands.start(words, self.root, given, out, err))
            process.wait()
            out.seek(0)
            err.seek(0)
            done = subprocess.CompletedProcess(process.args, process.returncode, out.read(), err.read())
        assert not re.search(CRASH, done.stderr), done.stderr
        assert done.returncode == status, done
        return done

    def json(self, *words, status=0):
        return json.loads(self.cli(*words, "--json", status=status).stdout)

    def start(self, *words, **options):
        """Start the command in the background. Its output is in `process.log`."""
        log = self.root / f"process-{len(self._processes)}.log"
        with log.open("w") as file, open(os.devnull) as nothing:
            process = commands.start(words, self.root, **{"stdin": nothing, "stdout": file, "stderr": file} | options)
        process.log = log
        self._processes.append(process)
        return process

    def crash(self, process):
        """`kill -9` a command, and return the id of the newest run."""
        process.kill()
        process.wait()
        return self.api.runs().runs[0].run_id

    def close(self):
        for process in self._processes:
            process.kill()
            process.wait()
        if "api" in vars(self):
            self.api.close()
        for pid in set(processes_under(self.flows)) - {os.getpid()}:
            with suppress(psutil.NoSuchProcess):  # a killed command's watchdog is ending them too
                psutil.Process(pid).kill()
