import json
import sqlite3
from contextlib import closing

import pytest

from support.model import Call, call
from support.plans import routing, work
from support.site import agent, output, script, trail, writes
from turnout import Refusal

AT_LEAST_THREE = {"files": [{"file_name": "out.json", "json_checks": [{"path": "$.count", "min_value": 3}]}]}
TABLE = "create table people(name, age); insert into people values ('Ada {{GROUP_NAME}}', 36), ('Bo', null), ('Cy', 5)"


def counts(number):
    return call("write_file", path="out.json", content=json.dumps({"count": number}))


def test_items_are_turns_of_one_conversation(site, model):
    model.says(call("mutate_workflow_db", sql=TABLE))
    rows = {"type": "foreach", "source_sql": "select * from people", "message": "{{.name}}/{{ .age }}/{{WHO}}"}
    items = [{"message": "Hello, {{WHO}} {{not_a_variable}}."}, rows | {"max_iterations": 2}]
    run = site.api.run(site.workflow([agent("talk", "Begin.", items=items)]), variables={"WHO": "{{.name}}"})
    assert run.status == "completed"
    assert model.requests[-1].prompts == [
        "Begin.",
        "Hello, {{.name}} {{not_a_variable}}.",
        "Ada {{GROUP_NAME}}/36/{{.name}}",
        "Bo//{{.name}}",
    ]


def test_foreach_cannot_write_and_names_a_column_that_is_missing(site, model):
    model.says(call("mutate_workflow_db", sql=TABLE))
    for sql, code in [("delete from people returning name", "sql-error"), ("select age from people", "unknown-column")]:
        items = [{"type": "foreach", "source_sql": sql, "message": "{{.name}}"}]
        assert site.api.run(site.workflow([agent("talk", items=items)])).error.code == code


def test_columns_of_one_name_are_all_kept(site, model):
    model.says(call("query_workflow_db", sql="select * from (select 1 as id), (select 2 as id)"))
    site.api.run(site.workflow([agent("talk")]))
    assert json.loads(model.requests[-1].results[0]) == [{"id": 1, "id:2": 2}]


def test_a_regular_step_is_an_agent_without_a_script_or_when_declared_so(site, model):
    steps = [work("plain"), script("declared", description="Think.")]
    flow = site.workflow(steps, configs={"declared": {"declared_execution_mode": "agentic"}})
    assert site.api.run(flow).status == "completed"
    assert ([request.prompts for request in model.requests], trail(flow)) == ([["Do plain."], ["Think."]], [])


def test_the_prompt_holds_the_objective_the_inputs_and_a_classifiers_routes(site, model):
    model.says(call("write_file", path="route_selection.json", content='{"select_route": "b"}'))
    steps = [
        script("fetch", code=writes("data.json", 1), context_output="data.json"),
        agent("sort", context_dependencies="data.json", context_output="route_selection.json"),
        routing("mode", ["a", "b"], context_dependencies="route_selection.json"),
        script("a", "end"),
        script("b"),
    ]
    flow = site.workflow(steps, files={"soul/soul.md": "Keep the café's customers happy.\r\n".encode("utf-16")})
    site.api.run(flow)
    assert trail(flow) == ["fetch", "b"]
    for expected in ("the café's customers", "../fetch/data.json", '- "b"', "select_route"):
        assert expected in model.requests[0].system


def test_a_gate_between_items_is_repaired_before_the_next_item(site, model):
    model.says(counts(1), "Done.", counts(3))
    items = [{"type": "prevalidation", "validation_schema": AT_LEAST_THREE}, {"message": "Next."}]
    assert site.api.run(site.workflow([agent("count", items=items)])).status == "completed"
    _, repair, following = model.requests[-1].prompts
    assert "$.count is 1, and must be a number of at least 3" in repair
    assert following == "Next."


@pytest.mark.parametrize(
    ("reply", "fields", "code", "requests"),
    [
        ("Done.", {"context_output": "out.json"}, "gate-failed", 4),
        ("I sent it.", {"validation_schema": {"tool_calls": [{"tool": "run_shell"}]}}, "gate-failed", 4),
        (call("list_files"), {}, "turn-limit", 6),
        ("No access.\nSTATUS: FAILED", {"items": [{"message": "More."}]}, "agent-failed", 1),
    ],
)
def test_a_step_that_cannot_finish_fails_and_later_steps_do_not_start(site, model, reply, fields, code, requests):
    model.reply = lambda request: reply
    flow = site.workflow([agent("work", **fields), script("after")], configs={"work": {"execution_max_turns": 6}})
    assert (site.api.run(flow).error.code, len(model.requests), trail(flow)) == (code, requests, [])


def test_only_successful_calls_count_for_a_gate(site, model):
    model.says(call("run_shell", command="exit 3"), "Sent.", call("run_shell", command="true"))
    run = site.api.run(site.workflow([agent("send", validation_schema={"tool_calls": [{"tool": "run_shell"}]})]))
    assert run.status == "completed"
    assert "called successfully 0 times" in model.requests[2].last


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (call("read_fil", path="x"), "read_file"),
        (Call("read_file", '{"path": "x",}'), "trailing comma"),
        (Call("read_file", "[]"), "JSON object"),
        (call("read_file"), "has no"),
        (call("read_file", path="absent"), "No such file"),
        (call("read_file", path="a\0b"), "not a usable path"),
        (call("run_shell", command="echo oops; exit 7"), "exit status 7"),
        (call("run_shell", command="a\0b"), "null byte"),
        (call("edit_file", path="../../../../workflow.json", old_text="a", new_text="b"), "additional_read_paths"),
        (call("query_workflow_db", sql="create table t(x)"), "readonly"),
        (call("mutate_workflow_db", sql="attach 'other.db' as other"), "attached"),
        (call("mutate_workflow_db", sql="pragma soft_heap_limit = 1"), "not authorized"),
    ],
)
def test_a_mistaken_call_is_an_error_that_the_agent_can_recover_from(site, model, mistake, told):
    model.says(mistake)
    assert site.api.run(site.workflow([agent("work")])).status == "completed"
    assert told in model.requests[-1].results[0]


def test_a_slow_command_is_stopped_and_the_agent_goes_on(site, model):
    model.says(call("run_shell", command="echo begun; sleep 300"))
    run = site.api.run(site.workflow([agent("work")], configs={"work": {"timeout_seconds": 2}}))
    assert run.status == "completed"
    assert all(words in model.requests[-1].results[0] for words in ("begun", "timeout_seconds"))


def test_files_are_written_edited_listed_and_read(site, model):
    model.says(
        [
            call("write_file", path="notes/a.md", content="one two"),
            call("edit_file", path="notes/a.md", old_text="two", new_text="née"),
            call("list_files"),
            call("read_file", path="notes/a.md"),
        ]
    )
    run = site.api.run(site.workflow([agent("work")]))
    assert model.requests[-1].results[2:] == ["notes/", "one née"]
    assert output(run, "work/notes/a.md") == "one née"


def test_a_change_to_the_database_is_all_or_nothing(site, model):
    statements = [TABLE, "delete from people; select * from absent"]
    insert = call("mutate_workflow_db", sql="insert into people values (?, ?)", params=["'); --", 1])
    model.says([*(call("mutate_workflow_db", sql=sql) for sql in statements), insert])
    flow = site.workflow([agent("work")])
    site.api.run(flow)
    with closing(sqlite3.connect(flow / "db/db.sqlite")) as db:
        assert [name for (name,) in db.execute("select name from people")][1:] == ["Bo", "Cy", "'); --"]


def test_a_huge_result_becomes_a_preview_and_a_file_that_the_agent_may_read(site, model):
    def reply(request):
        if request.turn == 0:
            return call("run_shell", command="seq 800000")
        path = request.results[0].partition("All of it is in ")[2].partition("]")[0]
        return call("run_shell", command=f"wc -c < {path}") if request.turn == 1 else "Done."

    model.reply = reply
    site.api.run(site.workflow([agent("work")]))
    preview, size = model.requests[-1].results
    assert len(preview) < 10_000
    assert int(size) == sum(len(f"{n}\n") for n in range(1, 800_001))


def test_a_run_that_could_reach_an_agent_is_refused_without_a_model(site):
    flow = site.workflow(
        [script("first"), routing("mode", ["think", "count"]), agent("think", to="end"), script("count")]
    )
    with pytest.raises(Refusal, match="export TURNOUT_MODEL="):
        site.api.run(flow)
    assert trail(flow) == []
    assert site.api.run(flow, route_selections={"mode": "count"}).status == "completed"


def test_twice_the_turns_take_about_twice_the_bytes(site, model):
    model.reply = lambda request: "reply " * 100
    sizes = []
    for turns in (20, 40):
        run = site.api.run(site.workflow([agent("talk", items=[{"message": "prompt " * 100}] * turns)]))
        sizes += site.api._home.db.row("select sum(length(body)) from events where run_id = ?", [run.run_id])
    assert 1.8 < sizes[1] / sizes[0] < 2.1
