"""Child runs in costs, budgets, lists, retention, forks, backups and secrets."""

import shutil
from pathlib import Path

import pytest

from support.batches import NOTE_KEY, for_each, noted, results
from support.plans import ask
from support.site import agent, output, script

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
    run = site.api.run(flow)
    assert (run.error.code, run.questions) == ("budget-exceeded", [])
    assert 0 < len(model.requests) * 0.003 <= 0.015
    site.workflow(steps, files=items, manifest={"budget": {"run_usd": 5}})
    assert (site.api.resume(run.run_id).status, len(model.requests)) == ("completed", 8)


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
