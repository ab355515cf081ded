"""A chat completions server on loopback, in its own process. It does what the `Task` in the first prompt says."""

import json
import multiprocessing
import os
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from urllib.request import urlopen
from uuid import uuid4

from benchmarks.peers.common import MODEL

MARK = "TASK "


@dataclass
class Task:
    """The script that the model server follows for one conversation."""

    id: str = field(default_factory=lambda: uuid4().hex)
    reads: int = 0
    """Turns that call read_file, on 0.txt, 1.txt and so on in `folder`."""
    folder: str = ""
    says: int = 0
    """Characters of text beside each call."""
    children: int = 0
    """Sub-agents to start. Each has this task's id with "-child" after it, and waits `child_delay` for its reply."""
    child_delay: float = 0
    delay: float = 0
    hold_at: int | None = None
    """The turn that gets no reply until `release`."""
    keep_bodies: bool = False

    @property
    def prompt(self):
        return MARK + json.dumps(asdict(self))

    def requests(self):
        """What the server has been sent for this task."""
        return _ask(f"requests/{self.id}")


TYPED = Task("typed", delay=0.2)
TYPED_ANSWER = {"kind": "billing"}
"""Any request for structured output is part of this task, so that its prompt is the user's alone."""


def text(seed, length):
    """Different for each seed, so that no store gains by spotting repeats."""
    return Random(seed).randbytes(length // 2).hex()


def total_requests():
    return _ask("total")


def release():
    """Send the replies that the server is holding back."""
    _ask("release")


@contextmanager
def serving():
    """Processes that are started inside the block have this as their model."""
    server = _Server(("127.0.0.1", 0), _Handler)
    process = multiprocessing.get_context("spawn").Process(target=_serve, args=[server.socket], daemon=True)
    process.start()
    server.server_close()
    url = f"http://127.0.0.1:{server.server_port}"
    settings = {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "not-a-real-key", "TURNOUT_MODEL": f"openai-chat:{MODEL}"}
    os.environ.update(settings)
    try:
        yield
    finally:
        process.kill()
        process.join()
        for name in settings:
            del os.environ[name]


def _ask(path):
    with urlopen(f"{os.environ['OPENAI_BASE_URL']}/{path}") as response:
        return json.load(response)


def _serve(listening):
    server = _Server(listening.getsockname(), _Handler, bind_and_activate=False)
    server.socket = listening
    server.serve_forever()


class _Server(ThreadingHTTPServer):
    request_queue_size = 2048
    requests = defaultdict(list)
    released = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # headers and body leave in one write

    def do_GET(self):
        match self.path.split("/")[1:]:
            case ["requests", task_id]:
                self.respond(self.server.requests[task_id])
            case ["total"]:
                self.respond(sum(map(len, list(self.server.requests.values()))))
            case ["release"]:
                self.respond(self.server.released.set())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        arrived, request = time.perf_counter(), json.loads(body)
        messages = request["messages"]
        task = TYPED if "response_format" in request else _task(messages)
        turn = sum(message["role"] == "assistant" for message in messages)
        record = {"at": arrived, "turn": turn, "messages": len(messages), "last": _content(messages[-1])}
        record["bytes"] = len(body)
        self.server.requests[task.id].append(record | ({"body": body.decode()} if task.keep_bodies else {}))
        if turn == task.hold_at:
            self.server.released.wait()
        if task.delay:
            time.sleep(task.delay)
        reply = _reply(task, turn, {tool["function"]["name"] for tool in request.get("tools", [])})
        choice = {"index": 0, "message": reply, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        head = {"id": f"chatcmpl-{uuid4().hex}", "object": "chat.completion", "created": int(time.time())}
        self.respond(head | {"model": request["model"], "choices": [choice], "usage": usage})

    def respond(self, value):
        data = json.dumps(value).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError):  # one row kills its client
            super().handle()

    def log_message(self, *_):
        pass


def _content(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def _task(messages):
    """A request that nobody asked for has no task. It is answered and counted all the same."""
    prompt = next(_content(message) for message in messages if message["role"] == "user")
    return Task(**json.JSONDecoder().raw_decode(prompt.partition(MARK)[2] or "{}")[0])


def _reply(task, turn, tools):
    if task is TYPED:
        return {"role": "assistant", "content": json.dumps(TYPED_ANSWER)}
    if "record_pulse_worklist" in tools and turn == 0:
        calls = [_call("record_pulse_worklist", due={})]
    elif turn < task.reads:
        calls = [_call("read_file", path=f"{task.folder}/{turn}.txt")]
    elif task.children and turn == 0:
        child = Task(f"{task.id}-child", delay=task.child_delay)
        calls = [_call("call_generic_agent", task_id=f"t{n}", instructions=child.prompt) for n in range(task.children)]
    else:
        return {"role": "assistant", "content": "Done."}
    return {"role": "assistant", "content": text(f"said {turn}", task.says) or None, "tool_calls": calls}


def _call(name, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid4().hex[:24]}", "type": "function", "function": function}
