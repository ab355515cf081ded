"""A small agent that speaks the Agent Client Protocol. It runs the Python that its prompt has between <do> tags.

With the argument "loads" it can load a session, which it keeps in its HOME as real agents do.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

STORED = Path(os.environ["HOME"], "prompts.json")
DB = Path(os.environ["DB_PATH"]).parent
servers, prompts = [], []
result = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    send(method="session/update", params={"sessionId": "s1", "update": {"sessionUpdate": kind, **fields}})


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def cost(amount):
    update("usage_update", used=1, size=10, cost={"amount": amount, "currency": "USD"})


def ask(title):
    """Ask for permission, and return the option that was chosen."""
    options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("reject_once", "allow_always", "allow_once")]
    call = {"toolCallId": title, "title": title}
    send(
        id=title, method="session/request_permission", params={"sessionId": "s1", "toolCall": call, "options": options}
    )
    return json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"]


def mcp(method, token=None, **params):
    """Make one request of the server that the session was given. None if it hangs up."""
    env = {each["name"]: each["value"] for each in servers[0]["env"]} | ({"GATEWAY_TOKEN": token} if token else {})
    client = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": client},
        {"method": "notifications/initialized"},
        {"id": 2, "method": method, "params": params},
    ]
    command = [servers[0]["command"], *servers[0]["args"]]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        for message in messages:
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message and not (answer := server.stdout.readline()):
                return None
        return json.loads(answer)["result"]


def hang():
    """Start a process, say so, and wait for ever, ignoring a cancel."""
    child = subprocess.Popen(["sleep", "1000"], start_new_session=True)
    update("tool_call", toolCallId="hang", title="sleep", status="in_progress")
    (DB / "hanging").touch()
    child.wait()


def handle(method, params):
    if method == "initialize":
        return {"protocolVersion": 1, "agentCapabilities": {"loadSession": "loads" in sys.argv}}
    if method == "session/prompt":
        prompts.append(text := params["prompt"][0]["text"])
        STORED.write_text(json.dumps(prompts))
        result.clear()
        code = re.findall("<do>(.*?)</do>", text, re.DOTALL) or [os.environ.get("OTHERWISE", "")]
        exec(code[-1], globals())
        return {"stopReason": "end_turn"} | result
    servers[:] = params["mcpServers"]
    if method == "session/load":
        prompts[:] = json.loads(STORED.read_text())
        say("An old message.")
    return {"sessionId": "s1"}


while line := sys.stdin.readline():
    if "id" in (request := json.loads(line)):
        send(id=request["id"], result=handle(request["method"], request["params"]))
