import json
import threading

import pytest

from support.cases import keep, replayed
from support.model import JsonHandler, call, serving
from support.registries import AS_OF_CUTOFF
from support.site import output, processes_under, save
from turnout import templates
from turnout.agents.model_selection import options_for_step
from turnout.agents.models import inspect_model
from turnout.workflow.definition import load

SPECIALISTS = ("background", "evidence", "objections")
FACT = "The bridge is 412 metres long."


class Page(JsonHandler):
    def do_GET(self):  # noqa: N802
        page = f"<html><body><article><h1>The bridge</h1><p>{FACT}</p></article></body></html>"
        self.respond(404 if self.path == "/robots.txt" else 200, page, content_type="text/html")


def lead(request):
    if request.messages[-1]["role"] == "tool":
        return "Done."
    if request.turn == 0:
        return [call("call_sub_agent", route_id=name, task_id=name, instructions="Go.") for name in SPECIALISTS]
    if "Write report.md" in request.last:
        return call("write_file", path="report.md", content=request.prompts[1])
    return call("update_knowledge", file="bridge.md", new_text=FACT) if "update the notes" in request.last else "None."


def test_specialists_read_a_page_in_parallel_through_the_real_fetch_server(site, model, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(site.root / "cache"))
    together = threading.Barrier(len(SPECIALISTS), timeout=60)

    def specialist(request):
        if request.turn == 0:
            together.wait()
        # The server converts a page on its event loop, so on a busy machine another fetch can time out meanwhile.
        if not (page := next((result for result in request.results if FACT in result), None)):
            return call("fetch", url=web.url)
        findings = json.dumps({"findings": [{"claim": "It is long.", "quote": page, "url": web.url}]})
        return call("write_file", path="findings.json", content=findings) if request.results[-1] == page else page

    model.reply = lambda request: specialist(request) if "fetch" in request.tools else lead(request)
    templates.copy("research", folder := site.flows / "research")
    assert site.api.check(str(folder)).findings == []
    # The page is on loopback, which the template as it stands does not let its server read.
    manifest = json.loads((folder / "workflow.json").read_text())
    server = manifest["capabilities"]["mcp_servers"]["web"]
    server.update(args=[*server["args"], "--allow-private-ips"], env=AS_OF_CUTOFF)
    save(folder / "workflow.json", manifest)
    with serving(Page) as web:
        done = site.cli("run", folder, "--var", "QUESTION=How long is the bridge?", "--var", f"SOURCES={web.url}")
    [run] = site.api.runs().runs
    assert output(run, "lead/report.md").count(FACT) == len(SPECIALISTS), done.stdout
    assert FACT in (folder / "knowledgebase/bridge.md").read_text()
    assert processes_under(folder) == []
    keep(site, folder, run)
    assert replayed(site, folder) == ("passed", "")


@pytest.mark.parametrize(
    "name",
    ["anthropic:claude-sonnet-5-5", "openai:gpt-6.1-sol", "google:gemini-3.8-flash", "openrouter:openai/gpt-6.1-sol"],
)
def test_specialists_have_web_search_with_each_hosted_provider(site, monkeypatch, name):
    monkeypatch.setenv(f"{name.partition(':')[0].upper()}_API_KEY", "made-up")  # nothing is sent
    templates.copy("research", folder := site.flows / "research")
    workflow = load(folder)
    for step in SPECIALISTS:
        model = inspect_model(workflow.manifest, name, options_for_step(workflow, step))
        assert [tool.kind for tool in model.native_tools] == ["web_search"]
