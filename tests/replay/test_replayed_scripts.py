import socket

import pytest

from support.cases import contents, keep, name_volatile, record, replayed
from support.plans import ask, branch
from support.servers import declaring, kit
from support.site import save, script, writes

PASSED = ("passed", "")
SQL = 'import sqlite3\ndb = sqlite3.connect(os.environ["DB_PATH"], isolation_level=None)\n'


def test_a_replay_leaves_the_workflow_and_the_records_as_they_are(site):
    code = SQL + 'db.execute("create table t (v)"); (DB.parent / "outbox/mail.txt").write_text("Hello")'
    flow = site.workflow([script("send", code=code)], configs={"send": {"additional_write_paths": ["outbox"]}})
    record(site, flow)
    (flow / "outbox/mail.txt").unlink()
    before = contents(flow)
    assert replayed(site, flow) == PASSED
    assert (contents(flow), len(site.api.runs().runs)) == (before, 1)
    site.workflow([script("send", code=code.replace("Hello", "Bye"))])
    assert replayed(site, flow) == ("failed", "outbox/mail.txt has `Bye` where the recording has `Hello`.")


def test_a_write_outside_the_workflow_is_not_made_and_proves_nothing(site):
    (outside := site.root / "outside").mkdir()
    code = f"try: open('{outside}/mail.txt', 'w')\nexcept OSError: pass"
    flow = site.workflow([script("send", code=code)], configs={"send": {"additional_write_paths": [str(outside)]}})
    record(site, flow)
    (outside / "mail.txt").unlink()
    status, reasons = replayed(site, flow)
    assert (status, "outside the workflow" in reasons, contents(outside)) == ("inconclusive", True, {})


def test_a_grant_that_names_the_real_workflow_by_its_full_path_is_not_written_either(site):
    outbox = site.flows / "flow/outbox"
    steps = [script("send", code=f"open('{outbox}/mail.txt', 'w')")]
    record(site, flow := site.workflow(steps, configs={"send": {"additional_write_paths": [str(outbox)]}}))
    (outbox / "mail.txt").unlink()
    assert (replayed(site, flow)[0], contents(outbox)) == ("inconclusive", {})


def test_with_the_sandbox_off_no_script_is_run(site, monkeypatch):
    record(site, flow := site.workflow([script("send"), script("after")]))
    site.workflow([script("send", code=f"open('{site.root}/sent', 'w')"), script("after")])
    monkeypatch.setenv("TURNOUT_SANDBOX", "off")
    reason = 'Step "send" was not run, since the sandbox is missing (switched off by TURNOUT_SANDBOX=off).'
    assert (replayed(site, flow), (site.root / "sent").exists()) == (("inconclusive", reason), False)


@pytest.mark.parametrize("family", ["AF_INET", "AF_INET6"])
def test_trying_the_network_is_inconclusive_even_if_the_script_shrugs_it_off(site, family):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = ("127.0.0.1" if family == "AF_INET" else "::ffff:127.0.0.1", server.getsockname()[1])
        record(site, flow := site.workflow([script("ping")]))
        code = f"import socket\ntry: socket.socket(socket.{family}).connect({address})\nexcept OSError: pass"
        site.workflow([script("ping", code=code)])
        assert replayed(site, flow) == ("inconclusive", 'Step "ping" tried to use the network.')
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_importing_a_network_library_is_not_using_the_network(site):
    record(site, flow := site.workflow([script("work", code="import urllib3, asyncio; asyncio.run(asyncio.sleep(0))")]))
    assert replayed(site, flow) == PASSED


def test_volatile_fields_files_and_columns_are_not_compared(site):
    code = """
now = time.time()
Path("out.json").write_text(json.dumps({"rows": [{"at": now, "total": 1}]}))
Path("log.txt").write_text(str(now))
db.execute("create table t (at, total)")
db.execute("insert into t values (?, 1)", [now])
"""
    case = record(site, flow := site.workflow([script("work", code=SQL + code)]))
    name_volatile(case, values={}, columns=[])
    for names in ({"fields": ["at"]}, {"files": ["work/*.txt"]}, {"columns": ["t.at"]}):
        assert replayed(site, flow)[0] == "failed"
        name_volatile(case, **names)
    assert replayed(site, flow) == PASSED
    site.workflow([script("work", code=SQL + code.replace('"total": 1', '"total": 2'))])
    assert replayed(site, flow)[0] == "failed"


def test_another_path_or_a_gate_that_fails_fails_the_case(site):
    steps = [script("a", code=writes("out.json", {"total": 0})), script("b")]
    record(site, flow := site.workflow(steps))
    site.workflow(steps[:1])
    assert replayed(site, flow) == ("failed", 'The run went to "end" where the recording went to "b".')
    gate = {"files": [{"file_name": "out.json", "json_checks": [{"path": "$.total", "min_value": 1}]}]}
    site.workflow([steps[0] | {"validation_schema": gate}, steps[1]])
    status, reasons = replayed(site, flow)
    assert (status, "gate-failed" in reasons) == ("failed", True)


def test_a_failed_run_passes_for_as_long_as_it_fails_in_the_same_way(site):
    record(site, flow := site.workflow([script("parse", code="{}['total']")]))
    site.workflow([script("parse", code="# a line further down\n{}['total']")])
    assert replayed(site, flow) == PASSED
    site.workflow([script("parse")])
    assert replayed(site, flow) == (
        "failed",
        "Step \"parse\" completed. In the recording it failed (script-failed: KeyError: 'total').",
    )


def test_a_loop_takes_each_recorded_answer_in_turn(site):
    draft = 'Path("draft.txt").write_text(open(sys.argv[1]).read() if sys.argv[1] else "first")'
    steps = [
        script("draft", code=draft, context_dependencies=["review/response.json"]),
        branch("review", {"again": "draft", "good": "name"}, route_source="human"),
        ask("name", variable_name="NAME"),
        script("sign", code='Path("name.txt").write_text(os.environ["VAR_NAME"])'),
    ]
    run = site.api.run(flow := site.workflow(steps))
    for answer, note in [("again", "Shorter"), ("again", "Warmer"), ("good", None), ("Ada", None)]:
        run = site.api.answer(run.questions[0].id, answer, note=note)
    keep(site, flow, run)
    assert replayed(site, flow) == PASSED
    site.workflow([*steps[:3], ask("sure"), steps[3]])
    status, reasons = replayed(site, flow)
    assert (status, "no answer to" in reasons) == ("inconclusive", True)


def test_a_scripts_tool_calls_are_answered_with_no_server(site):
    save(notes := site.root / "notes.txt", "from the server")
    code = f'from turnout_step import *\nPath("out.txt").write_text(call_tool("read_file", path="{notes}"))\n'
    settings = {"configs": {"work": {"selected_servers": ["kit"]}}, "manifest": declaring(kit=kit(str(notes)))}
    case = record(site, flow := site.workflow([script("work", code=code)], **settings))
    assert (case / "outputs/work/out.txt").read_text() == "from the server"
    notes.unlink()
    assert replayed(site, flow) == PASSED
    site.workflow([script("work", code=code + 'try: call_tool("read_file", path="other")\nexcept CallError: pass')])
    assert replayed(site, flow) == (
        "inconclusive",
        'Step "work" called kit:read_file with {"path": "other"}, which has no recording.',
    )


def test_a_scripts_notification_is_not_sent_again(site):
    code = 'from turnout_step import *\ncall_tool("notify_user", title="News", message="Hello")'
    flow = site.workflow([script("tell", code=code)], configs={"tell": {"selected_tools": ["notify_user"]}})
    run = site.api.run(flow)
    assert run.status == "completed", run.error
    keep(site, flow, run)
    before = site.json("notifications", flow)
    assert replayed(site, flow) == PASSED
    assert site.json("notifications", flow) == before


def test_a_scripts_sub_agents_really_run_in_whatever_order(site):
    code = 'from turnout_step import *\nresults = call_routes([Task("echo", n, n) for n in "abc"])\n'
    code += 'Path("all.txt").write_text(" ".join(str(result.folder) for result in results))'

    def parent(echo):
        child = {"type": "regular", "id": "echo", "code": f"import os\nopen('said', 'w').write({echo})"}
        return [script("parent", code=code, predefined_routes=[{"route_id": "echo", "sub_agent_step": child}])]

    record(site, flow := site.workflow(parent('os.environ["TASK_ID"]')))
    assert replayed(site, flow) == PASSED
    site.workflow(parent("'a'"))
    status, reasons = replayed(site, flow)
    assert (status, reasons.count("/said has `a`")) == ("failed", 2)


def test_a_score_that_changes_fails_the_case(site):
    def scorer(score):
        return [script("judge", code=writes("context_output.json", {"score": score, "max_score": 2}))]

    record(site, flow := site.workflow([script("work")], evaluation=scorer(2)))
    assert replayed(site, flow) == PASSED
    site.workflow([script("work")], evaluation=scorer(1))
    assert replayed(site, flow)[0] == "failed"
