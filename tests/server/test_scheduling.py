from support.schedules import schedule, scheduled, ticks
from support.server import Server
from support.site import BLOCK, eventually, processes_under, script, trail
from turnout.store.home import Home


def test_two_servers_start_one_run_for_each_instant_and_none_after_a_pause(site):
    every_second = schedule("fast", "* * * * * *")
    flow, witness = scheduled(site, every_second, steps=[script("a")]), scheduled(site, every_second, name="witness")
    first, _ = Server(site), Server(site)
    eventually(lambda: len(trail(flow)) >= 2)
    first.call("update_schedule", workflow="flow", id="fast", enabled=False, reason="Enough")
    at_pause, seen = ticks(site, flow), len(ticks(site, witness))
    eventually(lambda: len(ticks(site, witness)) >= seen + 2)
    assert [(t.due_at, t.run_ids) for t in ticks(site, flow)] == [(t.due_at, t.run_ids) for t in at_pause]
    # If both servers are held up for seconds, the instants that they missed share one tick.
    spans = [(tick.due_at.timestamp(), (tick.through or tick.due_at).timestamp()) for tick in at_pause]
    due = [instant for since, through in spans for instant in range(int(since), int(through) + 1)]
    assert due == list(range(due[0], due[-1] + 1))
    started = [run_id for tick in at_pause for run_id in tick.run_ids]
    for run_id in started:
        first.until(run_id, "completed")
    assert len(trail(flow)) == len(site.api.runs(flow).runs) == len(started)


def test_a_pass_that_cannot_be_reported_does_not_stop_the_server(site):
    site.api.call("trigger_pulse", workflow=site.workflow([script("a")]))
    db = Home(site.home).db
    db.execute("UPDATE runs SET finalized_at = 0")
    db.execute("UPDATE passes SET body = 'damaged'")
    server = Server(site)
    eventually(lambda: "is unfinished" in server.log or server.process.poll())
    server.until(server.run(), "completed")


def test_a_cancel_that_was_cut_off_is_finished(site):
    flow = site.workflow([script("a", code=BLOCK)])
    owner = site.start("run", flow)
    eventually(lambda: trail(flow))
    run_id = site.crash(owner)
    Home(site.home).db.execute("INSERT INTO inbox (run_id, key, body) SELECT id, 'cancel', '{}' FROM runs")
    Server(site).until(run_id, "cancelled")
    assert (trail(flow), processes_under(flow)) == (["a"], [])
