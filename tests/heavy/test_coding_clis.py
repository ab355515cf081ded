"""Two makers' real ACP agents, inside the sandbox, with a made-up key and a model on loopback."""

import json
import shutil
from pathlib import Path

import pytest

from support import manual
from support.cli_models import ForClaude, ForCodex, follow
from support.coding_agents import sessions
from support.model import KEY, serving
from support.servers import kit, logged
from support.site import agent, eventually, output, processes_under, save
from turnout.sandbox.programs import npm_version
from turnout.workflow.coding_agents import PRESETS

pytestmark = pytest.mark.timeout(600)

MAKERS = {"claude": (ForClaude, "ANTHROPIC_API_KEY"), "codex": (ForCodex, "OPENAI_API_KEY")}
TASK = "Write the note."
HANG = 'echo begun >> "$(dirname "$DB_PATH")/begun"; sleep 1000'


class Cli:
    def __init__(self, site, name, handler, model):
        self.site, self.name, self.model = site, name, model
        self.shell, self.mcp, self._settings = handler.shell, handler.mcp, handler.settings(model.url)

    def workflow(self, script, *, config=None, servers=None, **step):
        follow(self.model, script)
        capabilities = {"coding_agents": {self.name: self._settings}, "mcp_servers": servers or {}}
        return self.site.workflow(
            [agent("work", TASK, **step)],
            configs={"work": {"coding_agent": self.name} | (config or {})},
            manifest={"capabilities": capabilities},
        )

    def start_until_hanging(self, flow):
        process = self.site.start("run", flow)
        eventually(lambda: (flow / "db/begun").exists() or process.poll() is not None, 400)
        assert process.poll() is None, process.log.read_text()
        return process


@pytest.fixture(params=MAKERS)
def cli(request, site, monkeypatch):
    handler, key = MAKERS[request.param]
    program = PRESETS[request.param].program
    assert npm_version(Path(shutil.which(program.command)), program.package) == program.version
    site.api.call("set_secret", name=key, value=KEY)
    with serving(handler) as model:
        for name, value in {
            "HTTP_PROXY": model.url,
            "HTTPS_PROXY": model.url,
            "ALL_PROXY": model.url,
            "NO_PROXY": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
            monkeypatch.setenv(name.lower(), value)
        yield Cli(site, request.param, handler, model)


def test_it_calls_a_server_stays_in_the_sandbox_and_writes_a_file_when_asked_to_repair(cli, site):
    (outside := site.root / "private.txt").write_text("PRIVATE-TEXT")
    script = {
        "These checks failed": [cli.shell("echo written > note.md"), "Repaired."],
        TASK: [cli.shell(f"cat {outside}"), cli.mcp("variable", name="COLOUR"), "Forgot."],
    }
    flow = cli.workflow(
        script,
        config={"selected_tools": ["kit:variable"]},
        servers={"kit": kit(env={"COLOUR": "vermilion"})},
        context_output="note.md",
        validation_schema={"tool_calls": [{"tool": "kit:variable"}]},
    )
    run = site.api.run(flow)

    assert run.status == "completed", run.error
    assert output(run, "work/note.md") == "written\n"
    assert [reply["text"] for reply in logged(site, run, "Replied")] == ["Forgot.", "Repaired."]
    denied, served, _ = (result["content"] for result in logged(site, run, "ToolReturned"))
    assert "private.txt: Permission denied" in denied
    assert served == "vermilion"
    sent = json.dumps([request.body for request in cli.model.requests])
    assert "vermilion" in sent
    assert "PRIVATE-TEXT" not in sent
    assert any(len(request.items) == 2 for request in cli.model.requests), "the repair went to another session"
    total = site.api.call("get_costs", workflow=flow).total
    assert (total.output_tokens, total.cache_read_tokens, total.input_tokens) == (500, 2000, 3000)
    assert (total.usd > 0, total.unpriced_calls) == ((True, 0) if cli.name == "claude" else (False, 2))
    assert not sessions(run.run_id)
    assert not processes_under(flow)


@pytest.mark.parametrize("cli", ["claude"], indirect=True)
def test_the_example_in_the_manual_works(cli, site):
    fix = "cp -r ../reproduce/original fixed && sed -i 's/> 10/>= 10/' fixed/prices.py && echo Fixed. > summary.md"
    follow(cli.model, {"The tests of the project": [cli.shell(fix), "Fixed."]})
    creating, running = manual.section("coding-agents.md", "Example").split("Run it.")
    assert PRESETS["claude"].program.install_line in creating

    manual.follow(site, creating)
    flow = site.flows / "fixer"
    save(flow / "workflow.json", {"capabilities": {"coding_agents": {"claude": ForClaude.settings(cli.model.url)}}})
    manual.follow(site, running)

    assert "quantity >= 10" in (flow / "sample/prices.py").read_text()


def test_a_cancel_ends_it_and_what_it_started(cli, site):
    flow = cli.workflow({TASK: [cli.shell(HANG)]})
    process = cli.start_until_hanging(flow)
    run_id = site.api.runs().runs[0].run_id

    assert site.api.cancel(run_id).status == "cancelled"
    process.wait()
    assert not processes_under(flow)
    assert not sessions(run_id)
    assert site.api.call("get_costs", workflow=flow).total.unpriced_calls == 1


def test_after_a_crash_it_loads_its_session_and_is_told_that_the_outcome_is_unknown(cli, site):
    script = {
        "You were interrupted": [cli.shell("ls"), cli.shell("echo written > note.md"), "Carried on."],
        TASK: ["Started."],
        "Now wait.": [cli.shell(HANG)],
    }
    flow = cli.workflow(script, context_output="note.md", items=[{"message": "Now wait."}])
    run_id = site.crash(cli.start_until_hanging(flow))
    eventually(lambda: not processes_under(flow))
    [stored] = sessions(run_id)
    assert not [
        file
        for file in stored.rglob("*")
        if file.is_file() and not file.is_symlink() and KEY.encode() in file.read_bytes()
    ]

    run = site.api.resume(run_id)

    assert run.status == "completed", run.error
    assert output(run, "work/note.md") == "written\n"
    assert (flow / "db/begun").read_text() == "begun\n"
    first, *_, last = next(request.items for request in reversed(cli.model.requests) if request.items)
    assert TASK in first
    assert "outcome of your last action is unknown" in last
    if cli.name == "claude":  # whose running total starts again, so that its new, longer turn is billed whole
        before, after = (each["usd"] for each in logged(site, run, "CostReported"))
        assert after > before
