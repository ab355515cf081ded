import json
from collections import Counter

import pytest

from support.batches import NOTE_KEY, for_each, noted
from support.cluster import carrier, start_workers
from support.plans import ask
from support.site import BLOCK, eventually, output, processes_under, release, script, trail

pytestmark = pytest.mark.usefixtures("temporal")


def test_a_batch_spreads_over_three_workers_and_survives_losing_the_one_that_has_its_parent(site):
    keys = [f"k{number:02}" for number in range(12)]
    steps = [for_each([script("work", code=BLOCK + NOTE_KEY)], max_concurrent=6), script("after")]
    flow = site.workflow(steps, files={"items.json": keys}, configs={"work": {"idempotent": True}})
    workers, db = start_workers(site, 3, "--max-runs", 2), site.api._home.db
    result = site.api.submit("run_full_workflow", workflow=flow)
    eventually(lambda: len(trail(flow)) == 6)  # on six places, so the parent has given up its own
    running = db.rows("SELECT worker FROM runs WHERE kind = 'child' AND status = 'running'")
    assert sorted(Counter(row["worker"] for row in running).values()) == [2, 2, 2]
    lost = carrier(db, site.api.runs().runs[0].run_id, workers)
    lost.kill()
    lost.wait()
    eventually(lambda: len(processes_under(flow)) == 4)
    release(flow)
    run = result.result(120)
    assert [each["status"] for each in json.loads(output(run, "each/results.json"))] == ["completed"] * 12
    assert (sorted(noted(flow)), trail(flow).count("after")) == (keys, 1)


def test_items_ask_and_are_answered_on_a_worker_with_one_place(site):
    flow = site.workflow([for_each([ask("approve"), script("pay", code=NOTE_KEY)])], files={"items.json": ["a", "b"]})
    start_workers(site, 1, "--max-runs", 1)
    first, second = site.api.run(flow).questions
    assert site.api.answer(second.id, "ok").status == "waiting"
    assert (site.api.answer(first.id, "ok").status, noted(flow)) == ("completed", ["b", "a"])
