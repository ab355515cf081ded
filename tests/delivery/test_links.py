import base64
import json
import re
from dataclasses import replace

import pytest

from support.questions import add_user, answer_of, approval
from support.server import Server
from turnout.delivery import links
from turnout.errors import Refusal
from turnout.store import users


def test_a_personal_link_answers_its_one_question_once_and_opens_nothing_else(site, home, hook, monkeypatch):
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", "https://turnout.example.com")
    add_user(site, "ada", "admin", notify=hook.url)
    add_user(site, "ben")
    add_user(site, "cy")
    flow = approval(site, approvers=["cy"], editable=["post.md"])
    run, other = site.api.run(flow), site.api.run(flow)
    question_id, other_id = run.questions[0].id, other.questions[0].id
    [token] = re.findall(r"#link=(\S+)", hook.posts[0]["message"])
    http = Server(site).stranger
    http.headers["Host"] = "turnout.example.com"

    def call(token, name="answer_question", prefix="link", **arguments):
        arguments = {"question_id": question_id} | ({"value": "send"} if name == "answer_question" else {}) | arguments
        return http.post(f"/{prefix}/ops/{name}", json=arguments, headers={"Authorization": f"Bearer {token}"})

    def code(*words, **arguments):
        return call(*words, **arguments).json()["error"]["code"]

    # Fetching it, as a mail scanner does, and reading the question decide nothing.
    assert http.get(f"/questions/{question_id}?link={token}").status_code == 200
    http.get(
        f"/link/ops/answer_question?question_id={question_id}&value=send", headers={"Authorization": f"Bearer {token}"}
    )
    [file] = call(token, "get_question").json()["files"]
    assert http.get(file["url"]).text == "Dear customer\n"
    assert http.get(file["url"].replace("post.md", "..%2F..%2Fexecution%2Fdraft%2Fpost.md")).status_code == 404

    grant = links.verify(home, "link", token)
    payload, signature = token.split(".")
    claims = json.loads(base64.urlsafe_b64decode(f"{payload}=="))
    altered = [
        [*claims[:place], value, *claims[place + 1 :]] for place, value in ((0, "cy"), (1, other_id), (3, 2**40))
    ]
    for bad in [
        *(f"{base64.urlsafe_b64encode(json.dumps(each).encode()).decode()}.{signature}" for each in altered),
        *(token[:-1], f"{token}A", payload, "-", "W" * 5000),
        file["url"].split("/")[3],
        links.sign(home, "button", grant),
    ]:
        assert code(bad) == "unauthorized"
    assert code(links.sign(home, "link", replace(grant, expires_at=1))) == "link-expired"
    assert code(links.sign(home, "link", replace(grant, user=users.by_name(home.db, "ben")))) == "forbidden"
    of_cy = links.sign(home, "link", replace(grant, user=users.by_name(home.db, "cy")))
    assert call(of_cy, "get_question").status_code == 200
    site.api.call("reset_user", name="cy")
    assert code(of_cy) == "unauthorized"

    assert code(token, question_id=other_id) == code(token, "get_question", question_id=other_id) == "forbidden"
    assert code(token, "list_questions") == "forbidden"
    assert code(token, prefix="api") == "unauthorized"
    assert answer_of(site, question_id) is answer_of(site, other_id) is None

    answered = call(token, files={"post.md": "Hello"}).json()
    assert (answered["id"], answered["answer"]["files"]) == (question_id, {"post.md": "Hello"})
    assert code(token, value="hold") == "already-answered"
    assert answer_of(site, question_id) == ("send", "ada")


@pytest.mark.parametrize(
    "url", ["turnout.example.com", "https://example.com/turnout", "https://[", "ftp://example.com"]
)
def test_a_bad_public_address_is_refused_but_stops_no_message(site, hook, monkeypatch, url):
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", url)
    with pytest.raises(Refusal, match="TURNOUT_PUBLIC_URL must be"):
        links.public_url()
    site.api.run(approval(site, {"urls": hook.url}))
    assert hook.posts[0]["message"].startswith("Which way?")
