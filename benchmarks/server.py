"""`turnout serve`, and operations over HTTP."""

import json
import re
import secrets
import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection

import psutil

from benchmarks import workflows
from benchmarks.harness import timed


@dataclass
class Server:
    """A running `turnout serve`, and a client for its operations."""

    process: psutil.Process
    port: int
    token: str

    def call(self, operation, **arguments):
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        with closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST", f"/api/ops/{operation}", json.dumps(arguments, default=str), headers)
            response = connection.getresponse()
            body = response.read()
        assert response.status == 200, (operation, body)
        return json.loads(body)

    def timed_ms(self, operation, **arguments):
        seconds, result = timed(self.call, operation, **arguments)
        return seconds * 1000, result


@contextmanager
def serving(folder, *options):
    """The server for the workflows under flows/."""
    token = secrets.token_hex()
    command = [workflows.COMMAND, "serve", folder / "flows", "--port", "0", *map(str, options)]
    env = workflows.environment(folder) | {"TURNOUT_TOKEN": token}
    with (
        open(folder / "server.log", "w") as log,
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=log, text=True) as process,
    ):
        try:
            found = next(filter(None, (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in process.stdout)), None)
            assert found, (folder / "server.log").read_text()
            yield Server(psutil.Process(process.pid), int(found[1]), token)
        finally:
            process.kill()
