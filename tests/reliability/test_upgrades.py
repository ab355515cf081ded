import pytest

from support.batches import noted, statuses
from support.releases import RELEASES, SECRETS_KEY, unpack
from support.site import output, trail


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda release: release.name)
def test_the_runs_that_a_release_left_are_carried_on(site, model, monkeypatch, release):
    monkeypatch.setenv("TURNOUT_SECRETS_KEY", SECRETS_KEY)
    unpack(release, site)
    failed, waiting = site.api.runs("kept").runs
    assert waiting.questions[0].context == {"draft.txt": "Dear Ada"}
    assert "write_file" in site.cli("logs", waiting.run_id).stdout

    for run in (waiting, site.api.resume(failed.run_id)):
        assert output(site.api.answer(run.questions[0].id, "yes"), "send/sent.txt") == "Dear Ada"
    [request] = model.requests
    assert (request.turn, len(request.results)) == (1, 1)
    assert [run.status for run in site.api.runs("kept").runs] == ["completed", "completed"]
    assert trail(site.flows / "flow") == ["gather", "gather", "send", "send"]
    assert site.api.call("get_costs", workflow="kept").total.usd == pytest.approx(4 * 0.003)


@pytest.mark.parametrize("source", ["records", "backup"])
@pytest.mark.parametrize("batch", sorted(RELEASES.glob("*/batch")), ids=lambda batch: batch.parent.name)
def test_the_batch_that_a_release_left_is_carried_on(site, monkeypatch, batch, source):
    monkeypatch.setenv("TURNOUT_SECRETS_KEY", SECRETS_KEY)
    flow = site.flows / "batch"
    if source == "records":
        unpack(batch.parent, site, "batch")
    else:
        site.api.call("restore_workflow", workflow="batch", folder=flow, source=str(batch.parent / "batch-backup"))
    assert (flow / "db/log.txt").read_text() == "Bearer not-a-real-token"
    [run] = site.api.runs(flow).runs
    [question] = site.api.get_run(run.run_id).questions
    site.api.answer(question.id, "yes")
    finished = site.api.call("resume_run", run_id=run.run_id, now=True)
    assert statuses(finished) == dict.fromkeys(["done", "timer", "question"], "completed")
    assert set(statuses(site.api.run(flow)).values()) == {"skipped"}
    assert sorted(noted(flow)) == ["done", "question", "timer"]
