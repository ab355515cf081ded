import asyncio
import threading
from unittest.mock import patch

import pytest

from support import providers
from support.model import Status, call, serving
from support.site import agent, eventually
from turnout.agents.conversation import Agent, Conversation
from turnout.error_codes import ErrorCode
from turnout.errors import Failure, Refusal, StorageError
from turnout.journal.events import RunCreated, RunStarted, VisitStarted
from turnout.journal.writer import Journal
from turnout.store import workflows
from turnout.store.home import Home
from turnout.workflow.definition import load

# A reply of 100 tokens costs a cent, and no call is made with less than 2.56 cents left.
PRICES = {"openai-chat:gpt-4o": {"input": 0, "output": 100}}


def budgeted(site, steps, **budget):
    return site.workflow(steps, manifest={"budget": {"prices": PRICES, **budget}})


def chatty(turns):
    return [agent("one", items=[{"message": "More."}] * (turns - 1))]


def fan_out(model, children):
    launch = [call("call_generic_agent", task_id=f"t{n}", instructions="Help.") for n in range(children)]
    model.reply = lambda request: launch if request.last == "Lead." else "Done."
    return [agent("lead", "Lead.", type="orchestrator")]


def spent(site, flow):
    return site.api.call("get_costs", workflow=flow).total.usd


def bounds(model):
    return [request.body.get("max_completion_tokens") for request in model.requests]


def test_an_unattended_run_fails_at_its_cap_and_each_reply_is_bounded_by_what_is_left(site, model):
    run = site.api.run(budgeted(site, chatty(9), run_usd=0.05005), unattended=True)
    assert run.error.code == "budget-exceeded"
    assert "budget.run_usd" in run.error.message
    assert bounds(model) == [500, 400, 300]
    assert site.api._home.db.rows("SELECT * FROM reservations") == []


def test_without_a_budget_replies_are_not_bounded(site, model):
    site.api.run(site.workflow(chatty(1)))
    assert bounds(model) == [None]


def test_input_is_reserved_for_too(site, model):
    flow = site.workflow([agent("one", "word " * 20_000)], manifest={"budget": {"run_usd": 0.04}})
    assert (site.api.run(flow, unattended=True).error.code, model.requests) == ("budget-exceeded", [])


def test_an_attended_run_asks_and_can_be_stopped_resumed_and_continued(site, model):
    run = site.api.run(budgeted(site, chatty(5), run_usd=0.05))
    assert (run.status, len(model.requests)) == ("waiting", 3)
    assert site.api.answer(run.questions[0].id, "stop").error.code == "budget-exceeded"
    [question] = site.api.resume(run.run_id).questions
    assert site.api.answer(question.id, "continue").status == "completed"
    assert len(model.requests) == 5


def test_the_days_budget_spans_runs(site, model):
    flow = budgeted(site, chatty(2), day_usd=0.05)
    assert site.api.run(flow, unattended=True).status == "completed"
    assert "budget.day_usd" in site.api.run(flow, unattended=True).error.message
    assert len(model.requests) == 3


def test_parallel_children_cannot_overshoot_together_and_share_one_question(site, model):
    flow = budgeted(site, fan_out(model, 12), run_usd=0.08)
    run = site.api.run(flow)
    assert (run.status, len(run.questions), spent(site, flow)) == ("waiting", 1, pytest.approx(0.06))
    assert site.api.answer(run.questions[0].id, "continue").status == "completed"


def test_children_wait_for_each_others_reservations_and_do_not_fail(site, model):
    assert site.api.run(budgeted(site, fan_out(model, 6), run_usd=0.2), unattended=True).status == "completed"


def test_another_process_holds_its_reservation_until_it_dies(site, model):
    flow, gate = budgeted(site, chatty(1), day_usd=0.05), threading.Event()
    model.reply = lambda request: "Done." if len(model.requests) > 1 or gate.wait() else ""
    holder = site.start("run", flow, "--unattended")
    eventually(lambda: model.requests)
    waiter = site.api.submit("run_full_workflow", workflow=flow, unattended=True)
    eventually(lambda: len(site.api.runs().runs) == 2)
    with pytest.raises(TimeoutError):
        waiter.result(0.5)
    assert len(model.requests) == 1
    holder.kill()
    assert waiter.result().status == "completed"
    gate.set()


def test_a_failed_call_gives_its_reservation_back(site, model):
    model.says(Status(404))
    assert site.api.run(budgeted(site, chatty(1), run_usd=1)).error.code == "model-error"
    assert site.api._home.db.rows("SELECT * FROM reservations") == []


def test_a_reservation_that_cannot_be_given_back_stops_the_run_which_can_be_resumed(site, model):
    model.says(call("list_files", path="."))
    flow = budgeted(site, [agent("one")], run_usd=1)
    full = StorageError(ErrorCode.STORAGE, "The disk is full.")
    with (
        patch("turnout.store.tables.reservations.release", side_effect=full),
        pytest.raises(StorageError, match="full"),
    ):
        site.api.run(flow)
    assert site.api.resume(site.api.runs().runs[0].run_id).status == "completed"
    assert len(model.requests) == 2


def test_an_unpriced_model_is_refused_before_the_run(site, model, monkeypatch):
    monkeypatch.setenv("TURNOUT_MODEL", "openai-chat:gpt-4o,openai-chat:home-made")
    with pytest.raises(Refusal, match="home-made") as refusal:
        site.api.run(budgeted(site, chatty(1), run_usd=1))
    assert (refusal.value.code, model.requests, site.api.runs().runs) == ("unpriced-model", [], [])


def test_a_server_that_reports_no_usage_cannot_slip_past_a_budget(site, monkeypatch):
    with serving(providers.Silent) as server:
        providers.use(monkeypatch, server, "openai-chat:gpt-4o")
        run = site.api.run(flow := budgeted(site, chatty(3), run_usd=1))
    assert run.error.code == "unpriced-model"
    assert site.api.call("get_costs", workflow=flow).total.unpriced_calls == 1


def review_in_three_turns(site, flow, models):
    workflow, home = load(flow), Home(site.home)
    key = workflows.register(home.db, workflow)
    created = RunCreated(workflow_key=key, revision=workflow.snapshot.revision, kind="pulse", attended=False)
    journal = Journal.create(home, created, workflow.snapshot)
    journal.record(RunStarted())
    visit = journal.start_visit(VisitStarted(visit=0, step_id="review", type="pulse", phase="pulse"))

    async def review():
        conversation = Conversation(journal, visit, workflow, Agent("Review.", [], models, 9, 9, site.root))
        try:
            for turn in "abc":
                await conversation.say(turn, "Go on.")
        finally:
            await journal.close()

    asyncio.run(review())


def test_pulse_has_a_budget_of_its_own(site, model):
    flow = budgeted(site, chatty(1), run_usd=0, pulse_usd=0.04)
    with pytest.raises(Failure, match="pulse_usd"):
        review_in_three_turns(site, flow, [*PRICES])
    [phase] = site.api.call("get_costs", workflow=flow).by_phase
    assert (phase.phase, phase.calls) == ("pulse", 2)


def test_pulses_default_budget_does_not_shut_out_a_model_with_no_price(site, model):
    review_in_three_turns(site, site.workflow(chatty(1)), ["openai-chat:home-made"])
    assert bounds(model) == [None] * 3
