"""for_each, parallel and workflow steps."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from support.batches import NOTE_KEY, for_each, noted, parallel, results, statuses
from support.plans import ask
from support.server import Server
from support.site import BLOCK, agent, eventually, output, processes_under, save, script, trail, writes
from turnout import Refusal
from turnout.engine.lifecycle.child_resume import retry_children
from turnout.journal.reader import run_row
from turnout.store import tables
from turnout.store.home import Home

ABC = {"items.json": ["a", "b", "c"]}
B_FAILS = "sys.exit('no b' if os.environ['VAR_ITEM_KEY'] == 'b' and not (DB / 'mended').exists() else 0)\n"


def batch(site, steps, *after, files=ABC, configs=None, **fields):
    return site.workflow([for_each(steps, **fields), *after], files=files, configs=configs)


def call(name, **fields):
    return {"type": "workflow", "id": "call", "workflow": f"../{name}"} | fields


def test_an_item_sees_its_fields_and_the_parents_outputs_and_later_steps_read_its_folder(site, model):
    items = [{"id": 7, "to": {"name": "Ada"}}, {"id": 8, "to": {"name": "Bo"}}]
    work = "Path('o').write_text(Path(sys.argv[2]).read_text() + json.load(open(sys.argv[1]))['to']['name'])"
    inner = [
        script("work", code=work, context_dependencies=["item.json", "rate.json"]),
        agent("say", "Hi {{.to.name}}"),
    ]
    gather = "done = json.load(open(sys.argv[1]))\n"
    gather += "Path('all').write_text(' '.join(Path(each['folder'], 'work/o').read_text() for each in done))"
    steps = [
        script("rate", code=writes("rate.json", 5), context_output="rate.json"),
        for_each(inner, key="{{.id}}"),
        script("gather", code=gather, context_dependencies=["results.json"]),
    ]
    run = site.api.run(site.workflow(steps, files={"items.json": items}))
    assert output(run, "gather/all") == "5Ada 5Bo"
    assert [(each["key"], each["item"]) for each in results(run)] == [("7", items[0]), ("8", items[1])]
    assert {request.prompts[0] for request in model.requests} == {"Hi Ada", "Hi Bo"}
    assert [each.run_id for each in site.api.runs().runs] == [run.run_id]


def test_an_items_numbers_keep_their_digits_in_keys_prompts_and_files(site, model):
    first = '{"version": 3.10, "prices": [19.90, 12345678901234567.89]}'
    inner = [
        script("work", code="Path('o').write_text(open(sys.argv[1]).read())", context_dependencies=["item.json"]),
        agent("say", "{{.version}} costs {{.prices}}"),
    ]
    files = {"items.json": f'[{first}, {{"version": 3.1, "prices": 5}}, {{"version": 2.0, "prices": 0}}]'}
    run = site.api.run(batch(site, inner, files=files, key="{{.version}}", items_path="$[?@.version > 3]"))
    assert statuses(run) == {"3.10": "completed", "3.1": "completed"}
    assert Path(results(run)[0]["folder"], "work/o").read_text() == first
    listed = json.loads(output(run, "each/results.json"), parse_float=str)[0]["item"]
    assert listed == {"version": "3.10", "prices": ["19.90", "12345678901234567.89"]}
    assert {each.prompts[0] for each in model.requests} == {"3.10 costs [19.90, 12345678901234567.89]", "3.1 costs 5"}


def test_no_more_than_max_concurrent_run_at_once_and_cancelling_ends_them_all(site):
    flow = batch(site, [script("work", code=BLOCK)], max_concurrent=2)
    result = site.api.submit("run_full_workflow", workflow=flow)
    eventually(lambda: len(trail(flow)) == 2)
    run_id = site.api.runs().runs[0].run_id
    site.api.cancel(run_id)
    assert (result.result().status, processes_under(flow), len(trail(flow))) == ("cancelled", [], 2)
    assert {site.api.get_run(f"{run_id}.0-{position}").status for position in (1, 2, 3)} == {"cancelled"}


def test_every_item_is_tried_and_resuming_repeats_only_the_failed_one_with_the_mended_script(site):
    flow = batch(site, [script("work", code=NOTE_KEY + B_FAILS)], script("after"), max_concurrent=1)
    run = site.api.run(flow)
    assert (run.error.code, "1 of 3 items failed:\n- b: " in run.error.message) == ("child-failed", True)
    batch(site, [script("work", code=NOTE_KEY)], script("after"), max_concurrent=1)
    run = site.api.resume(run.run_id)
    assert (run.status, noted(flow), set(statuses(run).values())) == ("completed", [*"abcb"], {"completed"})


def test_an_allowed_failure_shows_and_can_be_retried_by_itself(site):
    flow = batch(site, [script("work", code=B_FAILS)], allowed_failures=1)
    run = site.api.run(flow)
    assert [(each.item_key, each.handled_by) for each in run.handled_failures] == [("b", "allowed")]
    save(flow / "db/mended", "")
    assert site.api.resume(results(run)[1]["run_id"]).status == "completed"


@pytest.mark.parametrize("served", [False, True])
def test_all_allowed_failures_are_retried_together_within_max_concurrent(site, served):
    flow = batch(site, [script("work", code="sys.exit(1)")], script("after"), allowed_failures="all", max_concurrent=1)
    run_id = site.api.run(flow).run_id
    alone = "(DB / 'busy').mkdir()\n" + NOTE_KEY + "(DB / 'busy').rmdir()"
    batch(site, [script("work", code=alone)], script("after"), allowed_failures="all", max_concurrent=1)
    (Server(site) if served else site.api).call("retry_child_runs", run_id=run_id)
    eventually(lambda: site.api.call("list_child_runs", run_id=run_id).statuses == {"completed": 3})
    assert (noted(flow), trail(flow).count("after")) == ([*"abc"], 1)
    with pytest.raises(Refusal, match="no failed child runs"):
        site.api.call("retry_child_runs", run_id=run_id)


def test_a_server_is_offered_only_as_many_retried_items_as_their_batch_allows(site):
    flow = batch(site, [script("work", code="sys.exit(1)")], allowed_failures="all", max_concurrent=2)
    run_id = site.api.run(flow).run_id
    with closing(Home(site.home)) as home:
        retry_children(home, run_row(home.db, f"{run_id}.0-1"))
        assert {row["id"] for row in tables.runs.due(home.db, 0)} == {f"{run_id}.0-1", f"{run_id}.0-2"}


def test_items_that_wait_free_their_place_and_the_last_answer_continues_the_parent(site):
    flow = batch(site, [ask("ok"), script("pay", code=NOTE_KEY)], script("after"), max_concurrent=1)
    run = site.api.run(flow)
    a, b, c = run.questions
    assert (run.status, site.api.runs().runs[0].questions) == ("waiting", [a, b, c])
    assert site.api.answer(c.id, "yes").questions == [a, b]
    site.api.cancel(b.run_id)
    run = site.api.answer(a.id, "yes")
    assert (noted(flow), trail(flow)[-1]) == (["c", "a"], "after")
    assert statuses(run) == {"a": "completed", "b": "skipped", "c": "completed"}


def test_items_sleep_without_a_process_and_can_be_woken(site):
    flow = batch(site, [{"type": "wait", "id": "pause", "hours": 1}, script("post", code=NOTE_KEY)])
    run = site.api.run(flow)
    assert (run.status, bool(run.wakes_at), noted(flow)) == ("waiting", True, [])
    assert (site.api.resume(run.run_id, now=True).status, sorted(noted(flow))) == ("completed", [*"abc"])


def test_a_server_with_one_place_runs_a_nested_batch_whose_items_retry_and_ask(site):
    flaky = script("work", code="sys.exit((DB / 'trail').read_text().count('work') == 1)")
    inner = parallel(left=[flaky | {"retry": {"attempts": 2, "backoff_seconds": 0.05}}], right=[ask("ok")])
    site.workflow([for_each([inner])], files={"items.json": ["a", "b"]})
    server = Server(site, "--max-runs", 1)
    run_id = server.run()
    for question in eventually(lambda: len(found := server.until(run_id, "waiting")["questions"]) == 2 and found):
        server.call("answer_question", question_id=question["id"], value="yes")
    server.until(run_id, "completed")


def test_a_key_is_skipped_when_done_or_under_way_and_tried_again_after_a_failure(site):
    key = "Path('key').write_text(os.environ['TURNOUT_IDEMPOTENCY_KEY'])\n"
    flow = batch(site, [script("work", code=key + NOTE_KEY + B_FAILS), ask("ok")], once_per_key=True)
    first = site.api.run(flow)
    site.api.answer(first.questions[0].id, "yes")
    save(flow / "db/mended", "")
    second = site.api.run(flow)
    second = site.api.answer(second.questions[0].id, "yes")
    assert statuses(second) == {"a": "skipped", "b": "completed", "c": "skipped"}
    assert site.api.answer(first.questions[1].id, "yes").status == "failed"
    first_try = Path(results(first)[1]["folder"], "work/key").read_text()
    assert Path(results(second)[1]["folder"], "work/key").read_text() == first_try
    assert statuses(site.api.resume(first.run_id)) == {"a": "completed", "b": "skipped", "c": "completed"}
    assert sorted(noted(flow)) == [*"abbc"]


def test_a_cancelled_run_leaves_no_key_claimed(site):
    flow = batch(site, [ask("ok")], once_per_key=True)
    site.api.cancel(site.api.run(flow).run_id)
    assert site.api.questions().questions == []
    assert len(site.api.run(flow).questions) == 3


def test_files_of_a_folder_are_readable_by_their_own_item_alone(site):
    code = "Path('o').write_text(open(sys.argv[1]).read())\n"
    code += "other = Path(sys.argv[1]).with_name('b.txt' if sys.argv[1].endswith('a.txt') else 'a.txt')\n"
    code += "try: other.read_text()\nexcept PermissionError: pass\nelse: sys.exit('read')"
    files = {"inbox/a.txt": "A", "inbox/b.txt": "B", "inbox/~$a.txt": "lock", "inbox/.hidden.txt": "no"}
    read = script("read", code=code, context_dependencies=["{{.path}}"])
    run = site.api.run(batch(site, [read], files=files, items_glob="inbox/*.txt", key="{{.name}}"))
    assert [Path(each["folder"], "read/o").read_text() for each in results(run)] == ["A", "B"]


def test_rows_of_a_query_are_items_and_none_is_a_success(site):
    run = site.api.run(batch(site, [script("work")], items_sql="SELECT 1 AS n UNION SELECT 2", key="n{{.n}}"))
    assert statuses(run) == {"n1": "completed", "n2": "completed"}
    assert results(site.api.run(batch(site, [script("work")], files={"items.json": "[]"}))) == []


@pytest.mark.parametrize(
    ("items", "key", "words"),
    [
        ({"files": [1]}, None, 'no list at $. Set items_path to "$.files[*]"'),
        (["a", "b", "a"], "{{.}}", 'Items 1 and 3 have the same key, "a"'),
        ([{"name": "a"}], "{{.nmae}}", "Item 1 has no key. {{.nmae}} is not a field"),
        ([{"name": ""}], "{{.name}}", "of item 1 must be one line"),
    ],
)
def test_bad_items_get_one_message_before_any_starts(site, items, key, words):
    flow = batch(site, [script("work")], files={"items.json": items}, key=key)
    assert words in site.api.run(flow).error.message
    assert trail(flow) == []


def timed_batch(site, times, draft=None, wait=None, **fields):
    steps = [script("draft", **draft or {}), {"type": "wait", "id": "due", "until": "{{.at}}"} | (wait or {})]
    return batch(site, steps, files={"items.json": [{"at": at} for at in times]}, key=None, **fields)


@pytest.mark.parametrize("at", ["teatime", ""])
def test_an_items_unreadable_time_stops_the_batch_before_any_starts_and_can_be_corrected(site, at):
    flow = timed_batch(site, ["2020-01-01", at])
    run = site.api.run(flow)
    assert (run.error.code, trail(flow)) == ("bad-time", [])
    assert f'Item 2, step "due": Its "until" is "{at}", which cannot be read' in run.error.message
    timed_batch(site, ["2020-01-01", "2020-01-02"])
    assert statuses(site.api.resume(run.run_id)) == {"1": "completed", "2": "completed"}


@pytest.mark.parametrize(
    ("at", "fields", "status"),
    [
        ("teatime", {"allowed_failures": 1}, "failed"),
        ("teatime", {"wait": {"on_failure_step_id": "end"}}, "completed"),
        ("", {"draft": {"on_failure_step_id": "end"}}, "failed"),
    ],
)
def test_a_time_is_left_to_its_item_if_it_may_be_unused_or_its_failure_is_provided_for(site, at, fields, status):
    run = site.api.run(timed_batch(site, ["2020-01-01", at], **fields))
    assert [site.api.get_run(f"{run.run_id}.0-{position}").status for position in (1, 2)] == ["completed", status]


def test_branches_hand_their_outputs_on_and_a_failed_one_fails_the_step(site):
    left = [script("get-x", code=writes("x.json", 1), context_output="x.json")]
    right = [script("get-y", code="assert (DB / 'mended').exists()\n" + writes("y.json", 2), context_output="y.json")]
    total = "Path('sum').write_text(str(sum(int(open(p).read()) for p in sys.argv[1:])))"
    flow = site.workflow(
        [parallel(left=left, right=right), script("join", code=total, context_dependencies=["x.json", "get-y/y.json"])]
    )
    run = site.api.run(flow)
    assert "1 of 2 branches did not complete:\n- right: " in run.error.message
    save(flow / "db/mended", "")
    assert (output(site.api.resume(run.run_id), "join/sum"), trail(flow).count("get-x")) == ("3", 1)
    assert output(site.api.call("fork_run", run_id=run.run_id, from_step_id="join"), "join/sum") == "3"


def test_a_called_workflow_has_its_own_data_can_ask_and_is_resumed_by_a_retry(site):
    shout = "Path('loud.txt').write_text(open(sys.argv[1]).read().upper() + os.environ['VAR_END'])\n"
    shout += "sys.exit((DB / 'trail').read_text().count('shout') == 1)"
    inner = site.workflow(
        [ask("ok"), script("shout", code=shout, context_dependencies=["text.txt"], context_output="loud.txt")], "inner"
    )
    save(
        inner / "planning/plan.json", json.loads((inner / "planning/plan.json").read_text()) | {"inputs": ["text.txt"]}
    )
    step = call("inner", variables={"END": "!"}, context_dependencies=["text.txt"], context_output="loud.txt")
    flow = site.workflow([step | {"retry": {"attempts": 2, "backoff_seconds": 0}}], files={"text.txt": "hi"})
    run = site.api.run(flow)
    site.api.answer(run.questions[0].id, "yes")
    assert (output(site.api.get_run(run.run_id), "call/loud.txt"), trail(inner)) == ("HI!", ["shout", "shout"])
    with pytest.raises(Refusal, match=r"--file text\.txt=PATH"):
        site.api.run(inner)


def test_a_workflow_that_comes_to_call_itself_after_the_run_began_is_stopped(site):
    site.workflow([script("harmless")], "inner")
    run = site.api.run(site.workflow([ask("ok"), call("inner")]))
    site.workflow([call("flow")], "inner")
    assert "itself" in site.api.answer(run.questions[0].id, "yes").error.message
