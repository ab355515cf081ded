"""Cases of runs with batches, branches, calls, retries and failure paths."""

import json

from support.api import serving_api
from support.batches import NOTE_KEY, for_each, parallel
from support.cases import contents, keep, record, replayed
from support.model import call
from support.plans import ask
from support.site import agent, save, script, writes

PASSED = ("passed", "")
ABC = {"items.json": ["a", "B b", "c"]}
KEY = 'os.environ["VAR_ITEM_KEY"]'
GATHER = """
done = json.load(open(sys.argv[1]))
Path("all.json").write_text(json.dumps([[each["run_id"], each["folder"], each["status"]] for each in done]))
"""


def gather():
    return script("gather", code=GATHER, context_dependencies="results.json")


def test_each_item_gets_its_own_responses_replies_and_answers(site, model, monkeypatch):
    def steps(fetch):
        inner = [
            script("fetch", code=fetch, context_output="price.json"),
            agent("say", "Describe {{.}}.", context_dependencies="price.json"),
            ask("ok"),
        ]
        return [for_each(inner), gather()]

    model.reply = lambda request: "Done." if request.turn else call("write_file", path="o", content=request.prompts[0])
    with serving_api() as api:
        api.routes["/price"] = lambda handler: handler.respond(200, [handler.path])
        fetch = f"import requests\nPath('price.json').write_text(requests.get('{api.url}/price', {{'of': {KEY}}}).text)"
        run = site.api.run(flow := site.workflow(steps(fetch), files=ABC))
        for question in site.api.call("list_questions").questions:
            site.api.answer(question.id, question.id)
    case = keep(site, flow, run)
    assert not any(run.run_id.encode() in data for data in contents(case).values())
    monkeypatch.delenv("TURNOUT_MODEL")
    assert replayed(site, flow) == PASSED

    site.workflow(steps(f"{fetch}\nif {KEY} == 'B b': Path('price.json').write_text('0')"))
    status, reasons = replayed(site, flow)
    assert (status, reasons.startswith("each[B b]/fetch/price.json has `0`")) == ("failed", True)
    assert "[a]" not in reasons


def test_children_keep_their_names_when_the_run_numbered_its_visits_otherwise(site):
    flaky = script("flaky", code='sys.exit(len((DB / "trail").read_text().split()) < 2)')
    steps = [flaky | {"retry": {"attempts": 2, "backoff_seconds": 0.01}}, for_each([script("work")]), gather()]
    run = site.api.run(flow := site.workflow(steps, files=ABC))
    saved = site.api.call("record_case", workflow=flow, run_id=run.run_id)
    assert (run.status, saved.reasons) == ("completed", [])
    site.workflow([script("flaky"), *steps[1:]])
    assert "db/trail" in replayed(site, flow)[1]


def test_files_that_a_batch_lists_and_keys_that_it_skipped_are_as_they_were(site):
    step = for_each([script("work", code=NOTE_KEY)], items_glob="inbox/*.txt", key="{{.name}}", once_per_key=True)
    site.api.run(flow := site.workflow([step, gather()], files={"inbox/old.txt": "1"}))
    save(flow / "inbox/new.txt", "2")
    run = site.api.run(flow)
    save(flow / "inbox/later.txt", "3")
    recording = json.loads((keep(site, flow, run) / "case.json").read_text())
    assert (recording["taken_keys"], len(recording["children"])) == ({"each": ["old.txt"]}, 1)
    assert replayed(site, flow) == PASSED
    site.workflow([step | {"items_glob": "inbox/o*.txt"}, gather()])
    assert replayed(site, flow)[0] == "failed"


def test_branches_nested_batches_and_failure_paths_replay(site):
    fails = script("check", "end", code=f"assert {KEY} != 'c'", on_failure_step_id="note")
    note = script("note", code='Path("why").write_text(open(sys.argv[1]).read())', context_dependencies="error.json")
    left = [script("sum", code=writes("sum.json", 1), context_output="sum.json")]
    use = script("use", code='Path("o").write_text(open(sys.argv[1]).read())', context_dependencies="sum.json")
    steps = [parallel(left=left, right=[for_each([fails, note])]), use]
    record(site, flow := site.workflow(steps, files=ABC))
    assert replayed(site, flow) == PASSED
    site.workflow(
        [parallel(left=left, right=[for_each([script("check", "end", on_failure_step_id="note"), note])]), use]
    )
    status, reasons = replayed(site, flow)
    assert (status, 'Step "both[right]/each[c]/check" completed' in reasons) == ("failed", True)


def test_a_called_workflow_is_answered_from_its_recorded_outputs(site):
    called = site.workflow([script("rate", code=writes("rate.json", 5), context_output="rate.json")], "rates")
    step = {"type": "workflow", "id": "call", "workflow": "../rates", "context_output": "rate.json"}
    use = script("use", code='Path("o").write_text(open(sys.argv[1]).read())', context_dependencies="rate.json")
    record(site, flow := site.workflow([step | {"variables": {"DAY": "Monday"}}, use]))
    before = contents(called)
    assert (replayed(site, flow), contents(called)) == (PASSED, before)
    site.workflow([step | {"variables": {"DAY": "Friday"}}, use])
    status, reasons = replayed(site, flow)
    assert (status, "in a way that was not recorded" in reasons) == ("inconclusive", True)
