"""A question's form and files over HTTP."""

from support.plans import ask
from support.server import Server
from support.site import save

FIELDS = [{"name": "amount", "type": "number"}, {"name": "code"}, {"name": "urgent", "type": "boolean"}]


def test_files_are_served_as_they_were_shown_and_json_values_keep_their_meaning(site):
    step = ask("q", context_dependencies=["./db/a #1.txt", "db/scans"], fields=FIELDS)
    flow = site.workflow([step], files={"db/a #1.txt": "shown", "db/scans/p.png": b"\0png", "db/other": "closed"})
    server = Server(site)
    [question] = server.until(server.run(), "waiting")["questions"]
    save(flow / "db/a #1.txt", "changed")
    text, folder = (file["url"] for file in question["files"])
    assert (server.http.get(text).text, server.http.get(f"{folder}/p.png").content) == ("shown", b"\0png")
    assert server.stranger.get(text).status_code == 401
    for other in (f"{folder}/%2e%2e/a%20%231.txt", folder.replace("scans", "other")):
        assert server.http.get(other).status_code == 404

    body = '{"question_id": "%s", "value": "ok", "fields": {"amount": 1.125, "code": 4.20, "urgent": true}}'
    headers = {"Content-Type": "application/json"}
    server.http.post("/api/ops/answer_question", content=body % question["id"], headers=headers).raise_for_status()
    answer = server.call("get_question", question_id=question["id"])["answer"]
    assert answer["fields"] == {"amount": 1.125, "code": "4.20", "urgent": True}
