"""A request that is sent twice with one idempotency key starts its work once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.schedules import schedule
from support.server import Server
from support.site import eventually, script, trail
from turnout.errors import Refusal
from turnout.runners.inline import InlineRunner

GROUPS = {"variables/variables.json": {"groups": [{"name": "eu"}, {"name": "us"}]}}


def test_each_way_to_start_acts_once_across_two_servers(site):
    yearly = schedule("yearly", "7 3 29 6 *")
    flow = site.workflow([script("send", code="sys.exit(1)")], manifest={"schedules": [yearly]}, files=GROUPS)
    servers = [Server(site), Server(site)]

    def failed_runs():
        runs = servers[0].call("list_runs")["runs"]
        return all(run["status"] == "failed" for run in runs) and runs

    def send_often(operation, **arguments):
        """Four times at once, and again when what it started has ended. Returns the replies."""

        def send(server):
            return server.call(operation, idempotency_key=operation, **arguments)

        with ThreadPoolExecutor(4) as pool:
            replies = list(pool.map(send, servers * 2))
        eventually(failed_runs)
        return [*replies, send(servers[1])]

    [run_id] = {reply["run_id"] for reply in send_often("run_full_workflow", workflow="flow", group_name="eu")}
    assert {reply["run_id"] for reply in send_often("resume_run", run_id=run_id)} == {run_id}
    assert len({reply["run_id"] for reply in send_often("fork_run", run_id=run_id, from_step_id="send")}) == 1
    assert len({run["run_id"] for reply in send_often("run_groups", workflow="flow") for run in reply["runs"]}) == 2
    assert len({reply["run_id"] for reply in send_often("trigger_schedule", workflow="flow", id="yearly")}) == 1
    first, *repeats = send_often("create_workflow", workflow="new", reason="Asked for")
    assert repeats == [first] * 4
    assert (len(eventually(failed_runs)), len(trail(flow))) == (6, 7)
    assert len(servers[0].call("get_schedule_history", workflow="flow", id="yearly")["ticks"]) == 1


def test_a_refusal_does_not_use_a_key_up_and_a_used_key_cannot_start_something_else(site):
    flow = site.workflow([script("send")])
    with pytest.raises(Refusal, match="no group"):
        site.api.run(flow, group_name="eu", idempotency_key="once")
    site.api.run(flow, idempotency_key="once")
    with pytest.raises(Refusal, match="different request"):
        site.api.run(flow, variables={"AMOUNT": "9000"}, idempotency_key="once")
    site.api.run(flow, idempotency_key="twice")
    assert trail(flow) == ["send", "send"]


def test_a_request_that_was_cut_off_starts_only_its_remaining_runs_when_it_is_sent_again(site, monkeypatch):
    flow, submit = site.workflow([script("send")], files=GROUPS), InlineRunner.submit

    async def stop_before_the_second(runner, run):
        if run.state.created.group_name == "us":
            run.journal.release()
            raise ConnectionError
        await submit(runner, run)

    with monkeypatch.context() as patched:
        patched.setattr(InlineRunner, "submit", stop_before_the_second)
        with pytest.raises(ConnectionError):
            site.api.call("run_groups", workflow=flow, idempotency_key="once")
    runs = site.api.call("run_groups", workflow=flow, idempotency_key="once").runs
    assert [(run.group_name, run.status) for run in runs] == [("eu", "completed"), ("us", "completed")]
    assert trail(flow) == ["send", "send"]
