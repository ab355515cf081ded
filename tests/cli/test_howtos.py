"""The whole examples in the README and the manual work as they are written. Slack's is in test_slack.py."""

import json
import re
import threading
from http.server import ThreadingHTTPServer

import pytest

from support.manual import DOCS, follow, section
from support.model import JsonHandler, call
from support.server import Server
from support.site import output, visited


class FlakyApi(JsonHandler):
    def do_GET(self):  # noqa: N802 (http.server's name)
        self.respond(*self.server.replies.pop(0))


@pytest.fixture
def flaky_api(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), FlakyApi) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("ORDERS_URL", url := f"http://127.0.0.1:{server.server_port}/orders")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.url = url
        yield server
        server.shutdown()


def first_json(text):
    return text.split("```json")[1].split("```")[0]


def test_the_readmes_plan_sends_an_approved_reply_once(site, model):
    model.says(call("write_file", path="reply.md", content="Sorry."))
    plan = first_json((DOCS.parent / "README.md").read_text())
    send = "import shutil, sys\nshutil.copy(sys.argv[1], 'sent.md')"
    flow = site.workflow([], files={"planning/plan.json": plan, "inbox/1.txt": "Late!", "learnings/send/main.py": send})
    assert site.api.check(flow).findings == []

    [question] = site.api.run(flow).questions
    assert site.api.answer(question.id, "yes").status == "completed"
    assert site.api.run(flow).questions == []
    assert [path.read_text() for path in flow.rglob("sent.md")] == ["Sorry."]


def test_a_folder_of_files_costs_one_model_call_for_each_new_file(site, model):
    def extract(request):
        shop, total = re.search(r"(\w+ \w+), total ([\d.]+)", request.text).groups()
        return json.dumps({"shop": shop, "total": float(total)})

    model.reply = extract
    follow(site, section("folder-of-files.md", "Example"))
    assert len(model.requests) == 3


def test_a_flaky_api_is_retried_then_reported_and_then_resumed(site, flaky_api):
    good = (200, {"orders": [1]})
    flaky_api.replies = [(503, {}), (200, {}), good, *[(503, {})] * 4, good]
    follow(site, section("flaky-api.md", "Example"))

    failed = site.api.run(site.flows / "orders", variables={"URL": flaky_api.url})
    assert (failed.status, visited(failed)) == ("failed", ["fetch"] * 4 + ["alert"])
    assert "Gave up on fetch" in site.cli("logs", failed.run_id).stdout
    assert json.loads(output(site.api.resume(failed.run_id), "fetch/orders.json")) == {"orders": [1]}


def test_ci_catches_a_broken_script(site):
    follow(site, section("ci.md", "Example"))
    assert "<failure" in (site.flows / "report.xml").read_text()


def test_a_deployed_schedule_runs_and_is_served(site):
    follow(site, section("service.md", "Example"))
    server = Server(site, folder=site.flows / "workflows")
    [run] = server.call("list_runs", workflow="hello")["runs"]
    assert (run["status"], run["schedule_id"]) == ("completed", "morning")


def test_the_page_on_checks_quotes_the_finding_for_its_plan(site):
    page = section("checks.md")
    [finding] = site.api.check(site.workflow([], files={"planning/plan.json": first_json(page)})).findings
    assert finding.message in " ".join(page.split())


def test_an_agent_chooses_a_route_as_the_page_on_workflows_shows(site, model):
    model.says(call("write_file", path="route_selection.json", content='{"select_route": "urgent"}'))
    plan = first_json(section("workflows.md", "How a switch chooses"))
    flow = site.workflow([], files={"planning/plan.json": plan, "ticket.txt": "Help!", "learnings/page/main.py": ""})
    assert visited(site.api.run(flow)) == ["classify", "urgency", "page"]


def test_the_concepts_show_every_key_of_a_response(site):
    routes = [{"route_id": "send", "next_step_id": "end"}, {"route_id": "hold", "next_step_id": "end"}]
    ask = {"type": "branch", "id": "ask", "branch_question": "Send?", "route_source": "human", "routes": routes}
    [question] = site.api.run(site.workflow([ask])).questions
    written = output(site.api.answer(question.id, "send", note="Good to go"), "ask/response.json")
    assert json.loads(first_json(section("concepts.md"))).keys() == json.loads(written).keys()
