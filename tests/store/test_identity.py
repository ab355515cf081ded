import shutil

import pytest

from support.plans import branch
from support.releases import RELEASES, SECRETS_KEY, unpack
from support.schedules import HOUR, START, outcomes, schedule, scheduled, scheduler
from support.site import save, script
from turnout.errors import Refusal
from turnout.scheduling import webhooks
from turnout.scheduling.webhook_payloads import Payload
from turnout.scheduling.webhook_senders import Delivery
from turnout.store.home import Home

ASKS = [script("draft"), branch("approve", {"yes": "end", "no": "end"}, route_source="human")]


def run_ids(site, flow):
    return [run.run_id for run in site.api.runs(flow).runs]


def is_paused(site, flow):
    return "workflow-is-copy" in [finding.code for finding in site.api.check(flow).findings]


def call_webhook(site, token):
    home = Home(site.home)
    return webhooks.start(home, webhooks.identify(home.db, None, token), Delivery(Payload(b"{}", {}), None))[0]


def new_webhook(site, flow):
    return site.api.call("create_webhook", workflow=flow, id="hook").token


def test_a_moved_workflow_keeps_its_history_question_and_webhook(site):
    flow = site.workflow(ASKS)
    run, token = site.api.run(flow), new_webhook(site, flow)
    (site.root / "far").mkdir()
    moved = flow.rename(site.root / "far/away")
    assert run_ids(site, moved) == [run.run_id]
    assert site.api.answer(run.questions[0].id, "yes").status == "completed"
    assert call_webhook(site, token) in run_ids(site, moved)
    assert not is_paused(site, moved)


def test_a_new_workflow_in_the_old_folder_and_a_swap_of_names_confuse_nothing(site):
    first = site.api.run(site.workflow(ASKS, "a")).run_id
    (site.flows / "a").rename(site.flows / "b")
    second = site.api.run(site.workflow(ASKS, "a")).run_id
    assert [run_ids(site, site.flows / name) for name in "ab"] == [[second], [first]]
    for old, new in ("ac", "ba", "cb"):
        (site.flows / old).rename(site.flows / new)
    assert [run_ids(site, site.flows / name) for name in "ab"] == [[first], [second]]


@pytest.mark.sqlite
def test_a_workflow_of_the_first_release_with_no_id_is_followed_by_its_runs(site, monkeypatch):
    monkeypatch.setenv("TURNOUT_SECRETS_KEY", SECRETS_KEY)
    unpack(RELEASES / "0.1.0", site)
    save(site.flows / "flow/workflow.json", {"schedules": [schedule()]})
    copy = shutil.copytree(site.flows / "flow", site.flows / "copy")
    moved = (site.flows / "flow").rename(site.flows / "moved")
    assert (len(run_ids(site, moved)), is_paused(site, moved), is_paused(site, copy)) == (2, False, True)


def test_a_copy_is_paused_and_reported_until_it_is_adopted(site, caplog):
    flow = scheduled(site, schedule())
    site.api.check(flow)
    copy = shutil.copytree(flow, site.flows / "a copy")
    clock, token = scheduler(site), new_webhook(site, copy)
    clock.tick(START + HOUR)
    assert (outcomes(site, flow), outcomes(site, copy)) == (["started"], [])
    with pytest.raises(Refusal) as refusal:
        call_webhook(site, token)
    assert refusal.value.code == "workflow-is-copy"
    assert caplog.text.count(f"turnout adopt '{copy}'") == 1
    assert {each.next_at for each in site.api.call("list_schedules", workflow=copy).schedules} == {None}
    summaries = site.api.call("get_overview").workflows
    assert [([t.kind for t in each.troubles], each.next_at is None) for each in summaries] == [
        (["paused"], True),
        ([], False),
    ]

    copy = copy.rename(site.flows / "renamed")
    assert (is_paused(site, flow), is_paused(site, copy)) == (False, True)
    assert site.json("adopt", copy)["history_from"] is None
    for seconds in (10, HOUR):
        clock.tick(START + HOUR + seconds)
    assert outcomes(site, copy) == ["started"]
    assert call_webhook(site, token) in run_ids(site, copy)


def test_a_copy_that_is_seen_before_its_marker_has_arrived_is_paused_too(site):
    site.api.check(flow := scheduled(site, schedule()))
    site.api.check(copy := shutil.copytree(flow, site.flows / "copy", ignore=shutil.ignore_patterns(".turnout")))
    shutil.copytree(flow, copy, dirs_exist_ok=True)
    assert (is_paused(site, copy), is_paused(site, flow)) == (True, False)


def test_a_clone_with_the_same_id_and_a_restore_beside_the_original_are_paused(site):
    flow, clone = (site.workflow(ASKS, name, manifest={"id": "billing"}) for name in ("flow", "clone"))
    site.api.call("backup_workflow", workflow=flow)
    site.api.call("restore_workflow", workflow=str(flow), folder=site.flows / "back")
    assert [is_paused(site, folder) for folder in (flow, clone, site.flows / "back")] == [False, True, True]


def test_a_copy_put_in_its_originals_place_becomes_the_workflow(site):
    run = site.api.run(flow := site.workflow(ASKS))
    copy = shutil.copytree(flow, site.flows / "flow.bak")
    assert is_paused(site, copy)
    broken = flow.rename(site.flows / "broken")
    copy.rename(flow)
    assert (is_paused(site, flow), is_paused(site, broken), run_ids(site, flow)) == (False, True, [run.run_id])


def test_adopting_takes_over_the_history_of_a_workflow_that_is_gone(site):
    run = site.api.run(flow := site.workflow(ASKS))
    copy = shutil.copytree(flow, site.flows / "copy")
    assert is_paused(site, copy)
    shutil.rmtree(flow)
    assert is_paused(site, copy)
    assert site.api.call("adopt_workflow", workflow=copy).history_from == str(flow)
    assert (is_paused(site, copy), run_ids(site, copy)) == (False, [run.run_id])

    unrelated = site.workflow(ASKS, "unrelated")
    with pytest.raises(Refusal) as refusal:
        site.api.call("adopt_workflow", workflow=unrelated, former_folder=str(copy))
    assert refusal.value.code == "no-workflow"
    shutil.rmtree(copy)
    site.api.call("adopt_workflow", workflow=unrelated, former_folder=str(copy))
    assert run_ids(site, unrelated) == [run.run_id]


def test_a_lost_marker_and_a_second_home_change_nothing(site, fresh):
    run = site.api.run(flow := site.workflow(ASKS))
    shutil.rmtree(flow / ".turnout")
    assert not is_paused(site, flow)
    marker = (flow / ".turnout/marker").read_text()
    fresh.check(flow)
    assert ((flow / ".turnout/marker").read_text(), run_ids(site, flow)) == (marker, [run.run_id])
