"""A strict stand-in for Slack on loopback: the Web API methods that Turnout uses, and Socket Mode.

It holds requests to the limits in Slack's reference, and to the scopes in Turnout's manifest. `faults` lists each
request that broke a rule, or that would have let someone's text act as a mention, a link or markup.
"""

import asyncio
import itertools
import json
import re
import threading
import time
from collections import Counter, defaultdict
from contextlib import contextmanager
from importlib.resources import files

from aiohttp import web

from support.site import eventually

BOT_TOKEN, APP_TOKEN = "xoxb-made-up-bot-token", "xapp-made-up-app-token"
TEAM, CHANNEL, CHANNEL_NAME = "T0TEAM", "C0APPROVALS", "#approvals"
SCOPES = json.loads(files("turnout.delivery.slack").joinpath("manifest.json").read_text())["oauth_config"]["scopes"]


class ApiError(Exception):
    pass


def keys(value, required, optional=""):
    assert set(required.split()) <= value.keys() <= {*required.split(), *optional.split()}, value


def plain_text(value, limit):
    keys(value, "type text", "emoji")
    assert (value["type"], value.get("emoji")) == ("plain_text", False), value
    assert 1 <= len(value["text"]) <= limit, value
    assert not re.search(r"<[!@#]", value["text"]), value


def check_element(element):
    match element["type"]:
        case "button":
            keys(element, "type text action_id", "value style")
            plain_text(element["text"], 75)
            assert len(element.get("value", "")) <= 2000
        case "plain_text_input":
            keys(element, "type action_id", "initial_value multiline")
            assert len(element.get("initial_value", "")) <= 3000
        case "number_input":
            keys(element, "type action_id is_decimal_allowed", "initial_value")
            assert re.fullmatch(r"-?\d+(\.\d+)?", element.get("initial_value", "0"))
        case "datepicker":
            keys(element, "type action_id", "initial_date")
            assert re.fullmatch(r"\d{4}-\d\d-\d\d", element.get("initial_date", "2030-01-01"))
        case "static_select":
            keys(element, "type action_id options", "initial_option")
            assert 1 <= len(element["options"]) <= 100
            assert element.get("initial_option", element["options"][0]) in element["options"]
            for option in element["options"]:
                plain_text(option["text"], 75)
                assert len(option["value"]) <= 150
        case other:
            raise AssertionError(f"unknown element {other}")
    assert len(element["action_id"]) <= 255


def check_blocks(blocks, limit):
    assert 1 <= len(blocks) <= limit
    assert max(Counter(block["block_id"] for block in blocks if "block_id" in block).values(), default=1) == 1
    for block in blocks:
        match block["type"]:
            case "rich_text":
                for part in block["elements"]:
                    assert part["type"] in ("rich_text_section", "rich_text_preformatted"), part
                    for piece in part["elements"]:
                        keys(piece, *{"text": ("type text", "style"), "link": ("type url", "text")}[piece["type"]])
                        assert 1 <= len(piece["text"]) <= 3000
            case "actions":
                assert 1 <= len({each["action_id"] for each in block["elements"]}) == len(block["elements"]) <= 25
                for element in block["elements"]:
                    check_element(element)
            case "input":
                keys(block, "type label element", "block_id optional")
                plain_text(block["label"], 2000)
                check_element(block["element"])
            case other:
                raise AssertionError(f"a {other} block, in which Slack would read markup")


def check_view(view):
    keys(view, "type title blocks", "submit close private_metadata")
    for name in view.keys() & {"title", "submit", "close"}:
        plain_text(view[name], 24)
    check_blocks(view["blocks"], 100)
    assert "submit" in view or not inputs(view)
    assert len(view.get("private_metadata", "")) <= 3000


def check_message(arguments):
    check_blocks(arguments["blocks"], 50)
    assert 1 <= len(arguments["text"]) <= 4000
    assert not re.search(r"[<>]", arguments["text"]), arguments["text"]
    assert (arguments.get("parse"), bool(arguments.get("link_names"))) == ("none", False)


def inputs(view):
    return {block["label"]["text"]: block for block in view["blocks"] if block["type"] == "input"}


def pieces(surface):
    parts = (part for block in surface["blocks"] if block["type"] == "rich_text" for part in block["elements"])
    return [piece for part in parts for piece in part["elements"]]


def text_of(surface):
    return "\n".join(piece["text"] for piece in pieces(surface))


def buttons(surface):
    elements = (each for block in surface["blocks"] if block["type"] == "actions" for each in block["elements"])
    return {each["text"]["text"]: each for each in elements}


def _input_state(block, typed):
    """What Slack sends for an input that was left alone, or that has `typed` in it. It trims text."""
    element, kind = block["element"], block["element"]["type"]
    if kind == "static_select":
        chosen = [each for each in element["options"] if each["text"]["text"] == typed]
        name, value = "selected_option", chosen[0] if typed else element.get("initial_option")
    elif kind == "datepicker":
        name, value = "selected_date", typed or element.get("initial_date")
    else:
        name, value = "value", (element.get("initial_value", "") if typed is None else typed).strip() or None
    assert value or block.get("optional"), f"Slack would not submit the form without {block['label']['text']}"
    return {element["action_id"]: {"type": kind, name: value}}


class Slack:
    def __init__(self):
        self.messages, self.ephemerals, self.faults, self.sockets = [], [], [], []
        self.views, self.members = {}, {}
        self.is_invited, self.rate_limits, self.connections = True, 0, 0
        self._ids, self._acks, self._tickets, self._triggers = itertools.count(1), {}, set(), {}
        self._last_post = defaultdict(float)
        self._loop = asyncio.new_event_loop()

    def press(self, member, surface, label):
        """Press a button of a message or of the member's open form."""
        trigger = f"trigger-{next(self._ids)}"
        self._triggers[trigger] = member
        where = {"view": surface} if "title" in surface else {"channel": {"id": CHANNEL}, "message": surface}
        action = {name: buttons(surface)[label][name] for name in ("type", "action_id", "value")}
        assert self._interact(member, type="block_actions", trigger_id=trigger, actions=[action], **where) is None

    def open_form(self, member, surface, label):
        before = self.views.get(member)
        self.press(member, surface, label)
        return eventually(lambda: self.views.get(member) is not before and self.views[member])

    def submit(self, member, typed=None):
        """Submit the member's open form with values by label. Returns the errors that are shown beside its inputs."""
        view, typed = self.views[member], typed or {}
        assert typed.keys() <= inputs(view).keys()
        values = {block["block_id"]: _input_state(block, typed.get(name)) for name, block in inputs(view).items()}
        reply = self._interact(member, type="view_submission", view=view | {"state": {"values": values}})
        labels = {block["block_id"]: name for name, block in inputs(view).items()}
        return {labels[block_id]: text for block_id, text in (reply or {}).get("errors", {}).items()}

    def told(self, member):
        return eventually(lambda: [text_of(each) for each in self.ephemerals if each["user"] == member])[-1]

    def ask_to_reconnect(self):
        self._run(self.sockets[-1].send_json({"type": "disconnect", "reason": "refresh_requested"}))

    def drop_connection(self):
        self._run(self.sockets[-1].close())

    def _interact(self, member, **payload):
        """Slack sends each request to any one of the app's connections."""
        number, sockets = next(self._ids), eventually(lambda: list(self.sockets))
        payload |= {"user": {"id": member}, "team": {"id": TEAM}}
        envelope = {"envelope_id": f"envelope-{number}", "type": "interactive", "payload": payload}
        self._acks[envelope["envelope_id"]] = ack = {"member": member, "type": payload["type"]}
        self._run(sockets[number % len(sockets)].send_json(envelope | {"accepts_response_payload": "view" in payload}))
        return eventually(lambda: ack.get("reply"))[0]

    def _acknowledged(self, envelope_id, payload=None):
        ack = self._acks.pop(envelope_id)
        if ack["type"] == "view_submission" and not payload:
            del self.views[ack["member"]]
        elif payload and payload["response_action"] == "update":
            check_view(payload["view"])
            self.views[ack["member"]] = payload["view"] | {"id": self.views[ack["member"]]["id"]}
        ack["reply"] = [payload]

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _socket(self, request):
        self._tickets.remove(request.query["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        self.connections += 1
        try:
            async for message in socket:
                self._acknowledged(**message.json())
        except AssertionError as fault:
            self.faults.append(fault)
        finally:
            self.sockets.remove(socket)
        return socket

    async def _api(self, request):
        method, is_json = request.match_info["method"], request.content_type == "application/json"
        arguments = await request.json() if is_json else dict(request.query) | dict(await request.post())
        if method == "chat.postMessage" and self.rate_limits:
            self.rate_limits -= 1
            return web.json_response({"ok": False, "error": "ratelimited"}, status=429, headers={"Retry-After": "1"})
        try:
            expected = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            if request.headers.get("Authorization") != f"Bearer {expected}":
                raise ApiError("invalid_auth")
            assert not method.startswith("chat.") or "chat:write" in SCOPES["bot"]
            return web.json_response({"ok": True} | getattr(self, f"_{method.replace('.', '_').lower()}")(arguments))
        except ApiError as error:
            return web.json_response({"ok": False, "error": str(error)})
        except (AssertionError, AttributeError, KeyError) as fault:
            self.faults.append((method, fault))
            return web.json_response({"ok": False, "error": "invalid_arguments"})

    def _apps_connections_open(self, arguments):
        self._tickets.add(ticket := f"ticket-{next(self._ids)}")
        return {"url": f"{self.url.replace('http', 'ws')}/link/?ticket={ticket}"}

    def _auth_test(self, arguments):
        return {"team_id": TEAM}

    def _users_info(self, arguments):
        assert {"users:read", "users:read.email"} <= set(SCOPES["bot"])
        return {
            "user": {"id": arguments["user"], "team_id": TEAM, "profile": {}} | self.members.get(arguments["user"], {})
        }

    def _chat_postmessage(self, arguments):
        if arguments["channel"] not in (CHANNEL, CHANNEL_NAME):
            raise ApiError("channel_not_found")
        if not self.is_invited:
            raise ApiError("not_in_channel")
        check_message(arguments)
        assert [arguments.get(name) for name in ("mrkdwn", "unfurl_links", "unfurl_media")] == [False] * 3
        assert time.time() - self._last_post[CHANNEL] > 0.95, "more than one message a second"
        self._last_post[CHANNEL] = time.time()
        self.messages.append(message := arguments | {"ts": f"1700000000.{next(self._ids):06}"})
        return {"channel": CHANNEL, "ts": message["ts"]}

    def _chat_update(self, arguments):
        assert arguments["channel"] == CHANNEL, "chat.update takes only a channel's id"
        check_message(arguments)
        if not (found := [each for each in self.messages if each["ts"] == arguments["ts"]]):
            raise ApiError("message_not_found")
        found[0].update(arguments)
        return {}

    def _chat_postephemeral(self, arguments):
        assert arguments["channel"] == CHANNEL
        check_message(arguments)
        self.ephemerals.append(arguments)
        return {}

    def _views_open(self, arguments):
        check_view(arguments["view"])
        self.views[self._triggers.pop(arguments["trigger_id"])] = arguments["view"] | {"id": f"V{next(self._ids)}"}
        return {}

    def _views_update(self, arguments):
        check_view(arguments["view"])
        [member] = [member for member, view in self.views.items() if view["id"] == arguments["view_id"]]
        self.views[member] = arguments["view"] | {"id": arguments["view_id"]}
        return {}


@contextmanager
def serving_slack():
    slack, app = Slack(), web.Application()
    app.add_routes([web.route("*", "/api/{method}", slack._api), web.get("/link/", slack._socket)])
    (thread := threading.Thread(target=slack._loop.run_forever, daemon=True)).start()

    async def start():
        await (runner := web.AppRunner(app, shutdown_timeout=0.01)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return runner

    runner = slack._run(start())
    slack.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    try:
        yield slack
    finally:
        slack._run(runner.cleanup())
        slack._loop.call_soon_threadsafe(slack._loop.stop)
        thread.join()
        slack._loop.close()
