"""Loopback stand-ins for a shop's API and for a model. The workflows, the recording and Pulse are real."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit
from uuid import uuid4

TOKEN = "shop-token-made-up-for-the-benchmark"
PAGE = 10


@contextmanager
def serving(handler, **state):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        vars(server).update(state, url=f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Json(BaseHTTPRequestHandler):
    def body(self):
        return self.rfile.read(int(self.headers["Content-Length"]))

    def respond(self, value, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data := json.dumps(value).encode())))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Shop(_Json):
    """Serves the orders of the server's `day` a page at a time, and keeps the totals that are posted in `reported`."""

    def do_GET(self):
        day, url = self.server.day, urlsplit(self.path)
        if self.headers["Authorization"] not in (None, f"Bearer {TOKEN}"):
            return self.respond({"error": "Unknown token."}, 401)
        if day.read_status != 200:
            return self.respond({"error": "Try again later."}, day.read_status)
        if order_id := url.path.removeprefix("/orders").strip("/"):
            return self.respond(next(order for order in day.orders if order["id"] == order_id))
        page = int(parse_qs(url.query)["page"][0])
        following = page + 1 if page * PAGE < len(day.orders) else None
        return self.respond({day.list_key: day.orders[(page - 1) * PAGE : page * PAGE], day.next_key: following})

    def do_POST(self):
        report, status = json.loads(self.body()), self.server.day.write_status
        self.server.reported += [report["total"]] * (status == 200)
        self.respond({"id": uuid4().hex} if status == 200 else {"error": "Refused."}, status)


class Model(_Json):
    """As the Fixer it tries the server's `drafts` in order, and keeps each verdict. It judges nothing itself."""

    def do_POST(self):
        request = json.loads(body := self.body())
        tools = {tool["function"]["name"] for tool in request.get("tools", [])}
        self.server.sizes.append(len(body))
        reply = self._calls(tools, request["messages"]) if tools else _add_up(request["messages"])
        message = {"role": "assistant", "content": reply if isinstance(reply, str) else None}
        message |= {} if isinstance(reply, str) else {"tool_calls": [_call(*each) for each in reply]}
        choice = {"index": 0, "message": message, "finish_reason": "stop" if message["content"] else "tool_calls"}
        usage = {"prompt_tokens": len(body) // 4, "completion_tokens": 100, "total_tokens": len(body) // 4 + 100}
        head = {"id": uuid4().hex, "object": "chat.completion", "created": 0, "model": request["model"]}
        self.respond(head | {"choices": [choice], "usage": usage})

    def _calls(self, tools, messages):
        turn = sum(message["role"] == "assistant" for message in messages)
        if "try_draft" in tools:
            self.server.verdicts += [messages[-1]["content"]] * bool(turn)
            trying = ("try_draft", {"explanation": "The shop's data changed. The step now allows for that."})
            return [*self.server.drafts.pop(0), trying] if self.server.drafts else "I have nothing more to try."
        if turn:
            return "Done."
        if "record_plan_drift_review" in tools:
            steps = json.loads(messages[-1]["content"])["steps"]
            return [("record_plan_drift_review", {"step_id": each["step_id"], "verdict": "Sound."}) for each in steps]
        return [("record_pulse_worklist", {"due": {}})] if "record_pulse_worklist" in tools else "Done."


def _add_up(messages):
    """An agent step that follows its prompt, and unless told otherwise writes its total in the style of its input."""
    text = json.dumps(messages).replace('\\"', '"')
    if fixed := re.search(r"Always answer (\d+)", text):
        return json.dumps({"total": int(fixed[1])})
    amounts = re.findall(r'"amount": "?([\d,.]*\d)', text)
    total = round(sum(float(amount.replace(",", "")) for amount in amounts), 2)
    copies_style = any("," in amount for amount in amounts) and "plain number" not in text
    return json.dumps({"total": f"{total:,.2f}" if copies_style else total})


def _call(name, arguments):
    return {
        "id": f"call_{uuid4().hex}",
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    }
