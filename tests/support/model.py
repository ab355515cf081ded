"""The only stand-in: a model behind the chat completions protocol, on loopback, that refuses what OpenAI refuses."""

import json
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from support.output_formats import verify_for_openai

KEY = "test-provider-key-0123456789"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
USAGE["prompt_tokens_details"] = {"cached_tokens": 400}

_ids = count()


@dataclass
class Call:
    name: str
    arguments: str


def call(name, /, **arguments):
    return Call(name, json.dumps(arguments))


@dataclass
class Status:
    code: int
    message: str = "refused"
    headers: dict = field(default_factory=dict)


@dataclass
class Unfinished:
    """A streamed reply that stops after this text, and stays open until the client leaves."""

    text: str


class Request:
    def __init__(self, body):
        self.body = body
        self.messages = body["messages"]
        self.tools = {tool["function"]["name"] for tool in body.get("tools", [])}
        self.turn = sum(message["role"] == "assistant" for message in self.messages)
        self.text = "\n".join(_text(message) for message in self.messages)
        self.system = _text(self.messages[0])
        self.last = _text(self.messages[-1])
        self.prompts = [_text(message) for message in self.messages if message["role"] == "user"]
        self.results = [_text(message) for message in self.messages if message["role"] == "tool"]


class ModelServer(ThreadingHTTPServer):
    """`reply` maps a Request to text, a Call, a list of Calls, or a Status to fail with."""

    request_queue_size = 1024

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.violations = []
        self.reply = lambda request: "Done."

    def says(self, *replies):
        """These replies in each conversation, and "Done." after them."""
        self.reply = lambda request: replies[request.turn] if request.turn < len(replies) else "Done."

    def handle_error(self, request, client_address):
        if not isinstance(error := sys.exception(), ConnectionError):
            self.violations.append(repr(error))


class JsonHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_json(self):
        length = int(self.headers["Content-Length"])
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionError("the client was stopped while it was sending")
        return json.loads(body)

    def respond(self, code, body, headers=None, content_type="application/json"):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        with suppress(ConnectionError):
            self.send_response(code)
            for name, value in {"Content-Type": content_type, "Content-Length": len(data), **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class ChatCompletions(JsonHandler):
    def do_POST(self):
        request = Request(self.read_json())
        if self.headers["Authorization"] != f"Bearer {KEY}":
            return self.respond(401, {"error": {"message": "Incorrect API key", "code": "invalid_api_key"}})
        if violation := _violation(request.messages):
            self.server.violations.append(violation)
            return self.respond(400, {"error": {"message": violation}})
        if declared := request.body.get("response_format", {}).get("json_schema"):
            verify_for_openai(declared)
        self.server.requests.append(request)
        reply = self.server.reply(request)
        if isinstance(reply, Status):
            return self.respond(reply.code, {"error": {"message": reply.message}}, reply.headers)
        if isinstance(reply, Unfinished):
            return self.stall(request, reply.text)
        return self.complete(request, _message(reply))

    def stall(self, request, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        chunk = {"id": "chatcmpl-0", "created": 1, "model": request.body["model"], "object": "chat.completion.chunk"}
        choice = {"index": 0, "delta": _message(text), "finish_reason": None}
        self.wfile.write(f"data: {json.dumps(chunk | {'choices': [choice]})}\n\n".encode())
        self.rfile.read()

    def complete(self, request, message):
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        body = {
            "id": f"chatcmpl-{next(_ids)}",
            "created": 1_800_000_000,
            "model": request.body["model"],
            "usage": USAGE,
        }
        if not request.body.get("stream"):
            return self.respond(200, body | {"object": "chat.completion", "choices": [choice | {"message": message}]})
        for index, each in enumerate(message.get("tool_calls", [])):
            each["index"] = index
        chunk = body | {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
        return self.respond(200, f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", content_type="text/event-stream")


@contextmanager
def serving(handler=ChatCompletions):
    with ModelServer(handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
    assert server.violations == [], server.violations


def _message(reply):
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    calls = [
        {"id": f"call_{next(_ids)}", "type": "function", "function": vars(each)}
        for each in (reply if isinstance(reply, list) else [reply])
    ]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def _violation(messages):
    """Each tool call is answered once, straight after the message that made it."""
    unanswered = []
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return f"a result for {message['tool_call_id']}, which is no open call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        else:
            unanswered = [each["id"] for each in message.get("tool_calls") or []]
    return f"calls without a result: {unanswered}" if unanswered else None


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
