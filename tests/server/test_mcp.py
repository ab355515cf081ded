import asyncio
import json
import os
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from support.plans import ask
from support.server import Server
from support.site import BLOCK, COMMAND, eventually, processes_under, script, trail
from turnout.operations.registry import all_operations, find
from turnout.operations.tool_schemas import brief_schema


def session(site, work, *options):
    async def connected():
        arguments = ["mcp", str(site.flows), *options]
        async with Client(StdioServerParameters(command=COMMAND, args=arguments, env=dict(os.environ))) as client:
            return await work(client)

    return asyncio.run(connected())


async def done(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refused(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return json.loads(result.content[0].text)["error"]["code"]


def test_every_surface_lists_the_same_operations(site):
    tools = {tool.name: tool for tool in session(site, Client.list_tools, "--allow-decisions").tools}
    paths = Server(site).http.get("/api/openapi.json").json()["paths"]
    over_http = {path.removeprefix("/api/ops/") for path in paths if path.startswith("/api/ops/")}
    assert over_http == set(site.json("call")) == set(all_operations())
    assert over_http - set(tools) == {name for name, each in all_operations().items() if not each.for_agents}
    assert tools.keys().isdisjoint(["send_builder_message", "restore_workflow", "run_demo"])
    assert set(tools) < over_http
    assert all(brief_schema(find(name)) == tool.input_schema for name, tool in tools.items())
    hints = {name: (tool.annotations.read_only_hint, tool.annotations.destructive_hint) for name, tool in tools.items()}
    assert hints["get_plan"] == (True, False)
    assert hints["add_regular_step"] == hints["run_full_workflow"] == (False, False)
    assert hints["delete_plan_steps"] == hints["cancel_run"] == hints["set_secret"] == (False, True)


def test_a_client_builds_a_routed_workflow_from_nothing_and_runs_it(site):
    async def build(client):
        async def edit(tool, **arguments):
            await done(client, tool, workflow="flow", reason="Building", **arguments)

        await edit("create_workflow")
        routes = [{"route_id": name, "next_step_id": name} for name in "ab"]
        router = {"id": "mode", "routing_question": "Which?", "routes": routes, "default_route_id": "a"}
        edits = [("add_routing_step", router)]
        for name in "ab":
            edits.append(("add_regular_step", {"id": name, "description": "Note it.", "next_step_id": "end"}))
            edits.append(("write_step_script", {"step_id": name, "code": script(name)["code"]}))
        await edit("apply_edits", edits=[{"operation": name, "arguments": given} for name, given in edits])
        run = await done(client, "run_full_workflow", workflow="flow", route_selections='{"mode": "b"}')
        await edit("update_regular_step", existing_step_id="a", context_output='["a.txt"]')
        return run, await done(client, "get_changelog", workflow="flow")

    run, changelog = session(site, build, "--wait", "600")
    assert site.api.call("get_plan", workflow=site.flows / "flow").plan["steps"][1]["context_output"] == ["a.txt"]
    assert (run["status"], trail(site.flows / "flow")) == ("completed", ["b"])
    assert {entry["actor"] for entry in changelog["entries"]} == {"mcp"}


def test_the_guides_are_a_tool_and_resources(site):
    async def read(client):
        assert "read_guide" in client.instructions
        listed = {each.name: each.uri for each in (await client.list_resources()).resources}
        [contents] = (await client.read_resource(listed["gates"])).contents
        assert contents.text == (await done(client, "read_guide", topic="gates"))["text"]
        assert await refused(client, "read_guide", topic="../errors") == "unknown-guide"

    session(site, read)


def test_a_persons_acts_need_the_flag(site):
    asking = ask("q", context_dependencies="db/x", editable="db/x", fields=[{"name": "n", "type": "number"}])
    [question] = site.api.run(site.workflow([asking, script("a")], files={"db/x": "old"})).questions
    form = {"files": {"db/x": "new"}, "fields": {"n": 1.125}}
    widen = {"workflow": "flow", "step_id": "a", "reason": "Needs it", "additional_read_paths": [str(site.root / "x")]}
    secret = {"name": "KEY", "value": "a-value"}

    async def without(client):
        assert "set_secret" not in {tool.name for tool in (await client.list_tools()).tools}
        assert await refused(client, "set_secret", **secret) == "persons-act"
        assert await refused(client, "update_step_config", **widen) == "needs-person"
        assert await refused(client, "get_plan", workflow="nothing") == "no-workflow"
        assert await refused(client, "get_plan") == "invalid-arguments"

    async def allowed(client):
        assert await done(client, "set_secret", **secret) == {"secrets": ["KEY"]}
        await done(client, "update_step_config", **widen)
        await done(client, "answer_question", question_id=question.id, value="ok", **form)
        assert form.items() <= (await done(client, "get_question", question_id=question.id))["answer"].items()

    session(site, without)
    session(site, allowed, "--allow-decisions")


@pytest.mark.parametrize("how", ["close", "terminate"])
def test_only_protocol_is_printed_and_leaving_interrupts_the_runs(site, how):
    flow = site.workflow([script("a", code="print('noise', flush=True)\n" + BLOCK)])
    process = site.start(
        "mcp", site.flows, "--max-runs", 1, "--wait", 0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )

    def send(method, **message):
        print(json.dumps({"jsonrpc": "2.0", "method": method, **message}), file=process.stdin, flush=True)
        return "id" in message and json.loads(process.stdout.readline())["result"]

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    send("initialize", id=0, params=hello)
    send("notifications/initialized")
    for number in (1, 2):
        send("tools/call", id=number, params={"name": "run_full_workflow", "arguments": {"workflow": "flow"}})
    eventually(lambda: trail(flow))
    process.stdin.close() if how == "close" else process.terminate()
    assert (process.wait(30), process.stdout.read(), processes_under(flow)) == (0, "", [])
    assert [run.status for run in site.api.runs().runs] == ["queued", "interrupted"]


def test_a_plan_inside_a_workflow_is_refused_until_a_person_has_used_it(site):
    site.workflow([script("a")])
    inner = site.workflow([script("a")], "flow/db/inner")

    async def work(client):
        code = await refused(client, "run_full_workflow", workflow="flow/db/inner")
        await asyncio.to_thread(site.api.check, inner)
        return code, await done(client, "get_plan", workflow="flow/db/inner")

    code, found = session(site, work)
    assert (code, trail(inner), len(found["plan"]["steps"])) == ("inside-workflow", [], 1)


def test_a_value_that_became_a_secret_later_is_masked_in_old_records(site):
    flow, key = site.workflow([script("a")]), "pasted-key-1234"
    site.api.call("write_step_script", workflow=flow, step_id="a", code=f"print({key!r})", reason="Try")
    run = site.api.run(flow)
    site.api.call("set_secret", name="KEY", value=key)

    async def read(client):
        return await done(client, "get_changelog", workflow="flow"), await done(client, "get_logs", run_id=run.run_id)

    for text in map(json.dumps, session(site, read)):
        assert (key in text, "[secret:KEY]" in text) == (False, True)


def test_without_the_key_to_the_secrets_a_call_is_refused_before_it_is_made(site):
    site.api.call("set_secret", name="KEY", value="some-value")
    (site.home / "secrets.key").unlink()
    assert session(site, lambda client: refused(client, "list_workflows")) == "secrets-key"
