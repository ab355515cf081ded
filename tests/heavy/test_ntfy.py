import json
from dataclasses import replace

import httpx2
import pytest

from support.questions import add_user, answer_of, approval
from support.server import Server
from support.services import Ntfy
from support.site import eventually
from turnout.delivery import links
from turnout.store.home import Home


class Phone:
    """Reads ada's topic, and presses a button as the ntfy app does: with the button's own request, and no login."""

    def __init__(self, ntfy):
        self.ntfy = ntfy

    def messages(self, count=0):
        def read():
            reply = httpx2.get(f"{self.ntfy.url}/phone/json?poll=1", auth=Ntfy.LOGIN, trust_env=False)
            return [json.loads(line) for line in reply.raise_for_status().iter_lines()]

        return eventually(lambda: len(found := read()) >= count and [found], pause=0.5)[0]

    def press(self, message, label, token=None):
        [button] = [each for each in message["actions"] if each["label"] == label]
        assert button["url"].startswith(f"{self.ntfy.url}/")
        httpx2.request(
            button["method"], button["url"], content=token or button["body"], trust_env=False
        ).raise_for_status()


@pytest.fixture
def phone(site):
    with Ntfy() as ntfy:
        site.api.call("set_secret", name="PHONE", value=f"ntfy://{':'.join(Ntfy.LOGIN)}@127.0.0.1:{ntfy.port}/phone")
        add_user(site, "ada", notify="secret:PHONE")
        yield Phone(ntfy)


def test_a_button_answers_once_even_if_no_server_ran_when_it_was_pressed(site, phone):
    run = site.api.run(approval(site, draft="Grüße 😀 " * 2000))
    [message] = phone.messages(1)
    assert [each["label"] for each in message["actions"]] == ["send", "hold"]
    assert "Grüße 😀" in message["message"]
    assert message["message"].endswith("does not fit into this message.]")
    assert Ntfy.LOGIN[1] not in json.dumps(message)
    for _ in range(2):
        phone.press(message, "send")

    servers = [Server(site), Server(site)]
    servers[0].until(run.run_id, "completed")
    assert answer_of(site, run.questions[0].id) == ("send", "ada")
    assert phone.messages(2)[1]["title"] == 'flow: you answered "send"'

    phone.ntfy.restart()
    phone.press(message, "hold")
    [*_, late] = messages = phone.messages(3)
    assert ('answered "send" by ada' in late["message"], len(messages)) == (True, 3)


def test_a_token_that_is_altered_expired_used_or_anothers_decides_nothing(site, phone):
    add_user(site, "ben")
    flow, home = approval(site, approvers=["ada"]), Home(site.home)
    question_id, server = site.api.run(flow).questions[0].id, Server(site)
    [message] = phone.messages(1)
    grant = links.verify(home, "button", token := message["actions"][0]["body"])
    ben = links.users.by_name(home.db, "ben")

    for bad in (
        "send",
        token[:-2],
        links.sign(home, "link", grant),
        links.sign(home, "button", replace(grant, user=ben)),
    ):
        phone.press(message, "send", bad)
    phone.press(message, "send", links.sign(home, "button", replace(grant, expires_at=1)))
    assert "expired" in phone.messages(2)[1]["message"]

    # A press that was refused is used up too, so it cannot take effect later.
    site.api.call("update_user", name="ada", role="viewer")
    phone.press(message, "send")
    assert "not taken" in phone.messages(3)[2]["title"]
    site.api.call("update_user", name="ada", role="approver")
    phone.press(message, "send")
    phone.press(message, "hold")
    assert eventually(lambda: answer_of(site, question_id)) == ("hold", "ada")
    assert "Traceback" not in server.log


def test_a_question_with_a_form_has_no_buttons_and_opens_its_page(site, phone, monkeypatch):
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", "https://turnout.example.com")
    question_id = site.api.run(approval(site, editable=["post.md"])).questions[0].id
    [message] = phone.messages(1)
    assert "actions" not in message
    page, _, token = message["click"].partition("#link=")
    assert page == f"https://turnout.example.com/questions/{question_id}"
    assert links.verify(Home(site.home), "link", token).question_id == question_id
