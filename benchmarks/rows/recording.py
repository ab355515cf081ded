"""What recording HTTP adds to a request and to a script's start: the same steps with `record_http` on and off."""

import json
import threading
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks import workflows
from benchmarks.harness import interleave, sized, timed
from benchmarks.results import Result

REQUESTS = 500
BODY = json.dumps([{"id": number, "name": f"Item {number}", "price": 9.5} for number in range(100)]).encode()
FETCH = """\
import requests
with requests.Session() as session:
    session.trust_env = False
    assert all(len(session.get({url!r}).json()) == 100 for _ in range({count}))
"""
STARTS = {"with no HTTP library": "pass", "that imports urllib.request": "import urllib.request"}


class Items(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(BODY)))
        self.end_headers()
        self.wfile.write(BODY)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), Items) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/items"
        server.shutdown()


def contestant(folder, code, steps, units, record):
    """Whole runs are timed, so parsing, redacting and storing the recording are counted too."""
    flow = workflows.scripts(folder / "flow", steps, f"{code}\nopen('out.txt', 'w').close()")
    ids = [step["id"] for step in json.loads((flow / "planning/plan.json").read_text())["steps"]]
    configs = [{"id": step_id, "agent_configs": {"record_http": record}} for step_id in ids]
    (flow / "planning/step_config.json").write_text(json.dumps({"steps": configs}))
    with workflows.client(folder) as api:
        while True:
            seconds, run = timed(api.run, flow)
            workflows.completed(run)
            yield {"ms": seconds / units * 1000}


def on_and_off(folder, code, steps, units):
    contestants = {
        name: partial(contestant, code=code, steps=steps, units=units, record=record)
        for name, record in {"recorded": True, "not recorded": False}.items()
    }
    return {who: each["ms"] for who, each in interleave(folder, contestants, sized(15, 3)).items()}


def added(work, figures, **target):
    return Result(work, figures["recorded"] - figures["not recorded"], "ms", figures, **target)


def measure(folder):
    with serving() as url:
        figures = on_and_off(folder, FETCH.format(url=url, count=REQUESTS), 1, REQUESTS)
    yield added("Recording adds to an HTTP request with a 4.5 KB response", figures, at_most=2)
    for name, code in STARTS.items():
        yield added(f"… to the start of a script {name}", on_and_off(folder, code, 10, 10))
