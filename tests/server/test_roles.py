"""Every operation and address, with every role and a confined user. One that is added later is covered by itself."""

import re

import pytest

from support.plans import ask
from support.server import Server
from support.site import Site, save, script, writes
from support.users import client_for
from turnout.operations.principal import Permission
from turnout.operations.registry import all_operations
from turnout.store.users import ROLES

OPERATIONS = all_operations()
OPERATORS = {
    "answer_question",
    "cancel_run",
    "dismiss_all_failures",
    "dismiss_failure",
    "fork_run",
    "resume_run",
    "retry_child_runs",
    "run_full_workflow",
    "run_groups",
    "trigger_schedule",
}
"""All that an operator may do besides reading, and pausing a schedule, which test_approvers.py covers."""

SAMPLES = {
    "cron_expression": "0 0 * * *",
    "edits": [{"operation": "delete_schedule"}],
    "name": "A",
    "routes": [{"route_id": route, "next_step_id": "end"} for route in "ab"],
    "steps": [{"type": "regular", "id": "inner"}],
    "branches": [{"id": "one", "steps": [{"type": "regular", "id": "inner"}]}],
}
"""Valid values for the required arguments that `sample` cannot make from their schema."""


def sample(schema, definitions):
    schema = definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return sample(choices[0], definitions)
    if "enum" in schema or "const" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "array":
        return [sample(schema["items"], definitions)] * schema.get("minItems", 0)
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        return {name: SAMPLES.get(name) or sample(properties[name], definitions) for name in schema.get("required", ())}
    return {"integer": 1, "number": 1, "boolean": False}.get(schema.get("type"), "a")


def arguments_for(operation, subject):
    """Valid arguments that refer to the subject wherever the operation takes a workflow, run, question or finding."""
    schema = operation.arguments.model_json_schema()
    return sample(schema, schema.get("$defs", {})) | {
        key: subject[key] for key in subject.keys() & schema["properties"]
    }


def waiting_run(site, name):
    steps = [
        script("a", code=writes("out.txt", name), context_output="out.txt"),
        ask("q", context_dependencies=["out.txt"]),
    ]
    save((flow := site.workflow(steps, name)) / "db/reports/out.txt", name)
    run = site.api.run(flow)
    finding = site.api.call("record_pulse_finding", workflow=flow, check_id="slow", summary=name, step_id="a")
    return {"workflow": name, "run_id": run.run_id, "question_id": run.questions[0].id, "finding_id": finding.id}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A server with the workflows "mine" and "zebra", each with a waiting run."""
    site = Site(tmp_path_factory.mktemp("roles"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TURNOUT_HOME", str(site.home))
        mine, hidden = waiting_run(site, "mine"), waiting_run(site, "zebra")
        site.api.call("set_secret", name="ZEBRA_KEY", value="a-secret-value")
        server = Server(site)
    yield server, mine, hidden
    site.close()


@pytest.mark.parametrize("role", ROLES)
def test_each_role_may_call_what_its_row_of_the_table_says(served, role):
    client = client_for(served[0], role, role)
    # Permission is checked before the arguments, so a call that is allowed is refused for these and does nothing.
    replies = {name: client.post(f"/api/ops/{name}", json={"no_such_argument": 1}) for name in OPERATIONS}
    outcomes = {name: (reply.status_code, reply.json()["error"]["code"]) for name, reply in replies.items()}
    allowed = {name for name, outcome in outcomes.items() if outcome == (400, "invalid-arguments")}
    assert {outcomes[name] for name in OPERATIONS.keys() - allowed} <= {(403, "forbidden")}
    reads = {name for name, each in OPERATIONS.items() if each.effect == "read" and each.permission == Permission.READ}
    extra = {"viewer": set(), "approver": {"answer_question"}, "operator": OPERATORS, "admin": OPERATIONS.keys()}
    assert allowed == reads | extra[role]
    assert set(client.post("/api/ops/who_am_i").json()["operations"]) == allowed


def as_if_about(text, subject, other):
    for key in ("run_id", "question_id", "finding_id", "workflow"):
        text = text.replace(subject[key], other[key])
    return text


NOTHING = {"workflow": "nowhere", "run_id": "no-such-run", "question_id": "q-000000000000", "finding_id": "f-0000"}


def test_no_operation_tells_a_confined_admin_another_workflow_from_none(served):
    server, mine, hidden = served
    client = client_for(server, "confined", "admin", workflows=["mine"])
    for name, operation in OPERATIONS.items():
        takes = hidden.keys() & operation.arguments.model_fields.keys()
        own = {key: mine[key] for key in takes if operation.arguments.model_fields[key].is_required()}
        for key in takes:
            there, absent = (
                client.post(f"/api/ops/{name}", json=arguments_for(operation, own | {key: each[key]}))
                for each in (hidden, NOTHING)
            )
            assert "invalid-arguments" not in there.text, f"Add a valid value for {name} to SAMPLES."
            assert there.is_client_error or name == "run_doctor", name
            assert as_if_about(there.text, hidden, NOTHING) == absent.text, name
    by_path = client.post("/api/ops/get_plan", json={"workflow": "mine/../zebra"})
    assert by_path.json()["error"]["code"] == "no-workflow"


def test_nothing_that_a_confined_user_reads_mentions_another_workflow(served):
    server, mine, hidden = served
    client = client_for(server, "reader", "admin", workflows=["mine"])
    for name, operation in OPERATIONS.items():
        for subject in ({}, mine) if operation.effect == "read" else ():
            text = client.post(f"/api/ops/{name}", json=arguments_for(operation, subject)).text.lower()
            assert [value for value in hidden.values() if value.lower() in text] == [], name
    assert [run["run_id"] for run in client.post("/api/ops/list_runs").json()["runs"]] == [mine["run_id"]]
    assert client.get("/metrics").status_code == 403


def test_a_confined_admin_changes_nothing_that_workflows_share(served):
    client = client_for(served[0], "local", "admin", workflows=["mine"])
    for name, operation in OPERATIONS.items():
        names_subject = NOTHING.keys() & operation.arguments.model_fields.keys()
        if operation.effect != "read" and not names_subject:
            assert client.post(f"/api/ops/{name}", json=arguments_for(operation, {})).status_code == 403, name


def test_every_stream_and_file_is_open_to_each_role_and_closed_outside_a_users_workflows(served):
    server, mine, hidden = served
    paths = server.http.get("/api/openapi.json").json()["paths"]
    addresses = [path for path, methods in paths.items() if "get" in methods]
    assert len(addresses) >= 4

    def status(client, address, subject):
        file = "execution/a/out.txt" if address.startswith("/api/runs/") else "out.txt"
        url = re.sub(r"\{(\w+)\}", lambda match: subject.get(match[1], file), address)
        with client.stream("GET", url, params={"workflow": subject["workflow"]}) as reply:
            return reply.status_code

    for role in ROLES:
        client = client_for(server, f"{role}-of-mine", role, workflows=["mine"])
        for address in addresses:
            statuses = [status(client, address, mine), status(client, address, hidden)]
            assert [*statuses, status(server.stranger, address, mine)] == [200, 404, 401], (role, address)
        for key in ("workflow", "run_id"):
            links = [client.post("/api/file-link", params={key: each[key]}) for each in (mine, hidden)]
            assert [link.status_code for link in links] == [200, 404]
