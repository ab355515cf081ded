import re

import httpx2

from support.questions import HOSTILE, add_user, answer_of, approval
from support.server import Server
from support.services import Mailpit, free_port
from support.site import eventually, output


def test_a_colleague_edits_and_approves_from_the_link_in_a_mail(site, monkeypatch):
    port = free_port()
    monkeypatch.setenv("TURNOUT_PUBLIC_URL", f"http://127.0.0.1:{port}")
    with Mailpit() as mailpit, httpx2.Client(base_url=f"{mailpit.url}/api/v1", trust_env=False) as inbox:
        add_user(site, "ada", notify=mailpit.address_of("ada"))
        manifest = {"label": "Replies\r\nBcc: eve@example.com"}
        approval(site, {"urls": mailpit.address_of("team")}, draft=HOSTILE, editable=["post.md"], manifest=manifest)
        server = Server(site, "--port", port)
        run_id = server.run()
        listed = eventually(lambda: len(found := inbox.get("/messages").json()["messages"]) == 2 and found)
        mails = {each["To"][0]["Address"]: inbox.get(f"/message/{each['ID']}").json() for each in listed}

    question_id = server.until(run_id, "waiting")["questions"][0]["id"]
    page, links = f"{server.url}/questions/{question_id}", {}
    for address, mail in mails.items():
        [links[address]] = re.findall(r'href="([^"]*)"', mail["HTML"])
        assert "<img" not in mail["HTML"]
        assert HOSTILE in " ".join(mail["Text"].split())
        assert links[address] in mail["Text"]
        assert (len(mail["To"]), mail["Bcc"]) == (1, [])
        assert server.stranger.get(links[address]).status_code == 200
    assert links["team@example.com"] == page
    assert answer_of(site, question_id) is None

    token = links["ada@example.com"].removeprefix(f"{page}#link=")
    answer = {"question_id": question_id, "value": "send", "files": {"post.md": "Kinder words"}}
    server.stranger.post("/link/ops/answer_question", json=answer, headers={"Authorization": f"Bearer {token}"})
    server.until(run_id, "completed")
    assert answer_of(site, question_id) == ("send", "ada")
    assert output(site.api.get_run(run_id), "send/sent.txt") == "Kinder words"
