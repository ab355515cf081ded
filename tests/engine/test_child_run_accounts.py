"""Child runs in costs, budgets, lists, retention, forks, backups and secrets."""

import json
import shutil
from pathlib import Path

import pytest

from support.batches import NOTE_KEY, for_each, noted, results
from support.plans import ask
from support.site import agent, output, save, script

ITEMS = {"items.json": ["a", "b", "c"]}
CALL = {"type": "workflow", "id": "call", "workflow": "../inner"}
GATHER = (
    "Path('all').write_text(''.join(Path(r['folder'], 'work/o').read_text() for r in json.load(open(sys.argv[1]))))"
)


def routed(*steps):
    routes = [{"route_id": name, "next_step_id": steps[0]["id"]} for name in ("main", "other")]
    return [
        {"type": "routing", "id": "mode", "routing_question": "?", "routes": routes, "default_route_id": "main"},
        *steps,
    ]


def test_costs_of_items_and_of_a_called_workflow_roll_up_to_the_parents_run_and_route(site, model):
    inner = site.workflow([agent("think")], "inner")
    flow = site.workflow(routed(for_each([agent("work"), CALL])), files=ITEMS)
    run = site.api.run(flow)

    def calls(workflow, **only):
        return site.api.call("get_costs", workflow=workflow, **only).total.calls

    assert (calls(flow, run_id=run.run_id), calls(flow, route={"mode": "main"}), calls(inner)) == (6, 6, 3)


@pytest.mark.parametrize("step", [agent("work"), CALL])
def test_one_budget_covers_all_items_and_resuming_with_a_higher_one_does_the_rest(site, model, step):
    site.workflow([agent("think")], "inner")
    steps, items = [for_each([step], allowed_failures="all")], {"items.json": list("abcdefgh")}
    flow = site.workflow(steps, files=items, manifest={"budget": {"run_usd": 0.015}})
    run = site.api.run(flow, unattended=True)
    assert (run.error.code, run.questions) == ("budget-exceeded", [])
    assert 0 < len(model.requests) * 0.003 <= 0.015
    site.workflow(steps, files=items, manifest={"budget": {"run_usd": 5}})
    assert (site.api.resume(run.run_id).status, len(model.requests)) == ("completed", 8)


@pytest.mark.parametrize("step", [agent("work"), CALL])
def test_a_batch_asks_once_at_its_budget_and_the_answer_holds_for_every_item_and_later_steps(site, model, step):
    site.workflow([agent("think")], "inner")
    steps, items = [for_each([step]), agent("sum-up")], {"items.json": list("abcdefgh")}
    run = site.api.run(site.workflow(steps, files=items, manifest={"budget": {"run_usd": 0.015}}))
    [question] = run.questions
    assert (run.status, len(model.requests) * 0.003 <= 0.015) == ("waiting", True)
    assert site.api.answer(question.id, "stop").questions == []
    assert site.api.call("get_run", run_id=run.run_id).error.code == "budget-exceeded"
    run, limits = site.api.resume(run.run_id), []
    while run.status == "waiting":
        [question] = run.questions
        limits.append(question.question.rpartition("$")[2])
        site.api.answer(question.id, "continue")
        run = site.api.call("get_run", run_id=run.run_id)
    assert (run.status, len(model.requests)) == ("completed", 9)
    assert 0 < len(limits) == len(set(limits)) <= 3


def test_another_item_asks_about_the_budget_if_the_one_that_asked_is_cancelled(site, model):
    flow = site.workflow([for_each([agent("work")])], files=ITEMS, manifest={"budget": {"run_usd": 0.0001}})
    run = site.api.run(flow)
    [first] = run.questions
    site.api.call("cancel_run", run_id=first.run_id)
    [second] = site.api.call("get_run", run_id=run.run_id).questions
    assert second.item_key != first.item_key


def test_an_item_that_runs_out_of_budget_takes_no_failure_path_and_keeps_its_key_free(site, model):
    steps = [for_each([agent("work", on_failure_step_id="end")], once_per_key=True)]
    flow = site.workflow(steps, files=ITEMS, manifest={"budget": {"run_usd": 0.0001}})
    assert site.api.run(flow, unattended=True).error.code == "budget-exceeded"
    site.workflow(steps, files=ITEMS, manifest={"budget": {"run_usd": 5}})
    assert [each["status"] for each in results(site.api.run(flow))] == ["completed"] * 3


def test_a_failure_that_an_item_went_on_from_shows_in_the_parent_unless_the_step_then_succeeded(site):
    code = "key = os.environ['VAR_ITEM_KEY']\nfirst = not (DB / key).exists()\n(DB / key).touch()\n"
    post = script("post", "end", code + "sys.exit('down' if key != 'a' and first else 0)", on_failure_step_id="again")
    routes = [{"route_id": "yes", "next_step_id": "post"}, {"route_id": "no", "next_step_id": "end"}]
    again = {"type": "branch", "id": "again", "branch_question": "?", "route_source": "human", "routes": routes}
    run = site.api.run(site.workflow([for_each([post, again], once_per_key=True)], files=ITEMS))
    for question in run.questions:
        run = site.api.answer(question.id, "yes" if question.item_key == "b" else "no")
    assert [(each.item_key, each.handled_by) for each in run.handled_failures] == [("c", "failure-path")]
    assert [(each["status"], "down" in (each["error"] or "")) for each in results(run)] == [
        ("completed", False),
        ("completed", False),
        ("completed", True),
    ]


def test_the_terminal_and_the_lists_show_each_failure_and_a_key_can_be_forgotten(site):
    work = script("work", code=NOTE_KEY + "sys.exit('no b' if os.environ['VAR_ITEM_KEY'] == 'b' else 0)")
    flow = site.workflow([for_each([work], allowed_failures=1, once_per_key=True, max_concurrent=1)], files=ITEMS)
    shown = site.cli("run", flow).stderr
    assert all(words in shown for words in ("✗ b: ", "no b", "2 completed, 1 failed"))
    run_id = site.api.runs().runs[0].run_id
    assert [each["item_key"] for each in site.json("items", run_id, "--status", "failed")["runs"]] == ["b"]
    first = site.api.call("list_child_runs", run_id=run_id, limit=2)
    rest = site.api.call("list_child_runs", run_id=run_id, after=first.next_after)
    assert [each.item_key for each in first.runs + rest.runs] == [*"abc"]
    site.cli("keys", "forget", flow, "each", "a")
    assert [each.key for each in site.api.call("list_item_keys", workflow=flow, step_id="each").keys] == ["c"]
    site.api.run(flow)
    assert noted(flow) == [*"abcab"]


def test_children_are_pruned_with_their_parent_and_their_keys_stay(site):
    inner = site.workflow([script("think")], "inner")
    flow = site.workflow([for_each([CALL], once_per_key=True)], files=ITEMS, manifest={"run_retention_count": 1})
    first = site.api.run(flow)
    item = results(first)[0]["run_id"]
    assert len(list(inner.glob("runs/*"))) == 3
    assert {each["status"] for each in results(site.api.run(flow))} == {"skipped"}
    assert (Path(first.folder).exists(), list(inner.glob("runs/*"))) == (False, [])
    assert site.api.call("get_run_details", run_id=item).pruned


def test_a_fork_keeps_the_items_outputs_and_an_inner_step_can_be_tried_on_an_item(site):
    work = script("work", code="Path('o').write_text(json.load(open(sys.argv[1])))", context_dependencies=["item.json"])
    flow = site.workflow(
        [for_each([work]), script("sum", code=GATHER, context_dependencies=["results.json"])], files=ITEMS
    )
    source = site.api.run(flow)
    trial = site.api.call("execute_step", workflow=flow, step_id="work", run_id=results(source)[1]["run_id"])
    assert output(trial, "work/o") == "b"
    assert output(site.api.call("execute_step", workflow=flow, step_id="work"), "work/o") in "abc"
    fork = site.api.call("fork_run", run_id=source.run_id, from_step_id="sum")
    shutil.rmtree(source.folder)
    assert output(site.api.call("fork_run", run_id=fork.run_id, from_step_id="sum"), "sum/all") == "abc"


def test_a_waiting_batch_is_restored_and_goes_on(site, fresh):
    steps = [for_each([ask("ok"), script("pay", code=NOTE_KEY, context_dependencies=["item.json"])], once_per_key=True)]
    backups = {"id": "flow", "backup": {"destinations": [str(site.root / "backups")]}}
    flow = site.workflow(steps, files=ITEMS, manifest=backups)
    site.api.answer(site.api.run(flow).questions[0].id, "yes")
    site.api.call("backup_workflow", workflow=flow)
    fresh.call("restore_workflow", workflow="flow", folder=site.root / "back", source=str(site.root / "backups"))
    for question in fresh.questions().questions:
        run = fresh.answer(question.id, "yes")
    assert (run.status, sorted(noted(site.root / "back"))) == ("completed", [*"abc"])


def test_a_secret_that_an_item_wrote_is_withheld_from_later_steps(site):
    site.api.call("set_secret", name="TOKEN", value="made-up-token")
    work = script("work", code="Path('session').write_text(os.environ['SECRET_TOKEN']); Path('o').write_text('ok')")
    peek = "folder = Path(json.load(open(sys.argv[1]))[0]['folder'], 'work')\nprint((folder / 'o').read_text())\n"
    later = script("later", code=peek + "(folder / 'session').read_text()", context_dependencies=["results.json"])
    flow = site.workflow([for_each([work]), later], files=ITEMS, configs={"work": {"selected_secrets": ["TOKEN"]}})
    message = site.api.run(flow).error.message
    assert "PermissionError" in message
    assert "\nok\n" in message


LOGIN = script("login", code="Path('session').write_text(os.environ['SECRET_TOKEN'])", context_output="session")
COPY = script("copy", code="Path('session').write_text(open(sys.argv[1]).read())", context_dependencies=["session"])
HOLDER = {"login": {"selected_secrets": ["TOKEN"]}}


def test_a_secret_that_a_called_workflow_exports_is_open_only_to_dependants(site):
    site.api.call("set_secret", name="TOKEN", value="made-up-token")
    site.workflow([LOGIN], "innermost", configs=HOLDER)
    site.workflow([CALL | {"workflow": "../innermost", "context_output": "session"}], "inner")
    stranger = script("stranger", code="Path('../call/session').read_text()")
    run = site.api.run(site.workflow([CALL | {"context_output": "session"}, COPY, stranger]))
    assert output(run, "copy/session") == "made-up-token"
    assert 'Step "stranger" failed' in run.error.message
    assert "session holds a secret" in run.error.message


@pytest.mark.parametrize("called", [False, True])
def test_a_childs_copy_of_its_parents_secret_is_withheld_from_its_later_steps(site, called):
    site.api.call("set_secret", name="TOKEN", value="made-up-token")
    steps = [COPY, script("stranger", code="Path('../copy/session').read_text()")]
    plan = site.workflow(steps, "inner") / "planning/plan.json"
    save(plan, json.loads(plan.read_text()) | {"inputs": ["session"]})
    child = CALL | {"context_dependencies": ["session"]} if called else for_each(steps)
    run = site.api.run(site.workflow([LOGIN, child], files=ITEMS, configs=HOLDER))
    failed = site.api.call("list_child_runs", run_id=run.run_id).runs[0]
    assert "session holds a secret" in failed.error.message


def test_an_item_reads_an_earlier_batchs_folders_but_neither_their_secrets_nor_its_siblings(site):
    site.api.call("set_secret", name="TOKEN", value="made-up-token")
    work = script("work", code="Path('session').write_text(os.environ['SECRET_TOKEN']); Path('o').write_text('ok')")
    peek = """
folder = Path(json.load(open(sys.argv[1]))[0]['folder'], 'work')
assert (folder / 'o').read_text() == 'ok'
for read in ((folder / 'session').read_text, lambda: os.listdir(folder.parents[2])):
    try:
        sys.exit(f'It read {read()}')
    except PermissionError:
        pass
"""
    second = for_each([script("later", code=peek, context_dependencies=["results.json"])])
    second |= {"id": "second", "context_output": "second.json"}
    flow = site.workflow([for_each([work]), second], files=ITEMS, configs={"work": {"selected_secrets": ["TOKEN"]}})
    assert site.api.run(flow).error is None


def test_lists_show_the_first_of_a_batchs_questions_and_count_them_all(site):
    ask = {"type": "human_input", "id": "ask", "question": "Pay {{.}}?", "response_type": "yesno"}
    run = site.api.run(site.workflow([for_each([ask])], files={"items.json": list(range(25))}))
    page, everything = site.api.questions(limit=2), site.api.questions()
    assert (page.total, page.answerable, page.questions) == (25, 25, everything.questions[:2])
    assert (len(run.questions), len(everything.questions), len(site.api.runs().runs[0].questions)) == (25, 25, 20)
