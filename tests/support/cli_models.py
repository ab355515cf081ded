"""Loopback models for real coding CLIs. Each follows a script, and speaks its provider's wire format.

The server is also the CLIs' proxy, and refuses to pass anything on, so nothing that they send can leave the machine.
"""

import json
from itertools import count

from support import providers
from support.model import call

_ids = count()


class Scripted:
    """`server.reply` gets an exchange whose `items` are the user's prompts, and whose `results` follow the last."""

    def do_CONNECT(self):  # noqa: N802
        self.respond(403, {})

    def do_GET(self):  # noqa: N802
        self.respond(404, {})

    def do_HEAD(self):  # noqa: N802
        self.respond(200, "")

    def exchange(self, body, entries):
        """`entries` has ("prompt", text) and ("result", text), in order."""
        prompts, results = [], []
        for kind, text in entries:
            if kind == "result":
                results.append(text)
            elif any(cue in text for cue in self.server.cues):
                prompts, results = [*prompts, text], []
        return providers.Exchange(body, next(_ids), prompts, results)


class ForClaude(Scripted, providers.Anthropic):
    @staticmethod
    def settings(url):
        return {"env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_MODEL": "claude-sonnet-5-5"}}

    @staticmethod
    def shell(command):
        return call("Bash", command=command)

    @staticmethod
    def mcp(name, /, **arguments):
        return call(f"mcp__turnout__{name}", **arguments)

    def do_POST(self):  # noqa: N802
        if "count_tokens" in self.path:
            self.read_json()
            return self.respond(200, {"input_tokens": 1})
        return super().do_POST()

    def parse(self, body):
        contents = [message["content"] for message in body["messages"] if message["role"] == "user"]
        blocks = [
            each for content in contents for each in ([{"text": content}] if isinstance(content, str) else content)
        ]
        entries = [("prompt", each["text"]) if "text" in each else ("result", json.dumps(each)) for each in blocks]
        return self.exchange(body, entries if body.get("tools") else [])  # one without tools only names the session


class ForCodex(Scripted, providers.Responses):
    @staticmethod
    def settings(url):
        provider = {"name": "loopback", "base_url": f"{url}/v1", "env_key": "OPENAI_API_KEY"}
        config = {"model": "test-model", "model_provider": "loopback", "model_providers": {"loopback": provider}}
        return {"env": {"CODEX_CONFIG": json.dumps(config), "MODEL_PROVIDER": "loopback"}}

    @staticmethod
    def shell(command):
        return call("exec_command", cmd=command, login=False, yield_time_ms=30_000)

    @staticmethod
    def mcp(name, /, **arguments):
        made = call(name, **arguments)
        made.namespace = "mcp__turnout"
        return made

    def parse(self, body):
        assert self.path == "/v1/responses"
        entries = [
            ("result", json.dumps(item["output"])) if "output" in item else ("prompt", json.dumps(item["content"]))
            for item in body["input"]
            if "output" in item or item.get("role") == "user"
        ]
        return self.exchange(body, entries if body.get("tools") else [])


def follow(server, script):
    """`script` maps a phrase of a prompt to the replies for that turn. The first phrase that the prompt has counts."""
    server.cues = list(script)

    def reply(exchange):
        replies = next((script[cue] for cue in script if exchange.items and cue in exchange.items[-1]), [])
        return replies[len(exchange.results)] if len(exchange.results) < len(replies) else "Done."

    server.reply = reply
