import pytest

from support import providers
from support.model import KEY, ChatCompletions, Status, call, serving
from support.providers import Cut
from support.site import agent, eventually
from turnout import Refusal

BUSY = Status(429, "Slow down", {"Retry-After": "0"})


@pytest.fixture
def faltering(monkeypatch):
    with serving(providers.Faltering) as server:
        providers.use(monkeypatch, server, "openai-chat:gpt-4o")
        yield server


def in_order(server, *replies):
    remaining = iter(replies)
    server.reply = lambda request: next(remaining, "Done.")


def logged(site, run_id, kind):
    return [entry for visit in site.api.logs(run_id).steps for entry in visit.log if entry.kind == kind]


def asked(server):
    return [request.body["model"] for request in server.requests]


def test_retry_after_is_honoured_and_the_retry_is_in_the_log(site, model):
    in_order(model, Status(429, "Slow down", {"Retry-After": "2"}))
    run = site.api.run(site.workflow([agent("one")]))
    [failed], [replied] = (logged(site, run.run_id, kind) for kind in ("ModelFailed", "Replied"))
    assert failed.details["retry_in"] == 2
    assert (replied.at - failed.at).total_seconds() >= 2
    assert "HTTP 429: Slow down" in site.cli("logs", run.run_id).stdout


def test_a_long_wait_is_capped_and_can_be_cancelled(site, model):
    in_order(model, Status(429, "Tomorrow", {"Retry-After": "86400"}))
    future = site.api.submit("run_full_workflow", workflow=site.workflow([agent("one")]))
    run_id = eventually(lambda: site.api.runs().runs)[0].run_id
    assert eventually(lambda: logged(site, run_id, "ModelFailed"))[0].details["retry_in"] == 300
    site.api.cancel(run_id)
    assert (future.result().status, len(model.requests)) == ("cancelled", 1)


def test_a_dropped_connection_is_tried_again(site, monkeypatch):
    class DropsOnce(ChatCompletions):
        def complete(self, request, message):
            self.close_connection = len(self.server.requests) == 1
            return None if self.close_connection else super().complete(request, message)

    with serving(DropsOnce) as server:
        providers.use(monkeypatch, server, "openai-chat:gpt-4o")
        run = site.api.run(site.workflow([agent("one")]))
    assert run.status == "completed"
    assert server.url in logged(site, run.run_id, "ModelFailed")[0].details["message"]


def test_when_tries_run_out_the_run_fails_and_resumes_in_the_same_conversation(site, model):
    model.says(call("list_files"), BUSY)
    run = site.api.run(site.workflow([agent("one")]))
    assert (run.error.code, len(model.requests)) == ("model-error", 7)
    assert "after 6 tries" in run.error.message
    model.says()
    assert site.api.resume(run.run_id).status == "completed"
    assert model.requests[-1].turn == 1


@pytest.mark.parametrize("trouble", [Status(503, "Down", {"Retry-After": "200"}), Status(404, "No such model")])
def test_a_tier_falls_back_without_waiting_and_bills_the_model_that_answered(site, model, trouble):
    model.reply = lambda request: trouble if request.body["model"] == "gpt-4o" else "Done."
    tiers = {"capabilities": {"models": {"low": ["openai-chat:gpt-4o", "openai-chat:gpt-4o-mini"]}}}
    flow = site.workflow([agent("one")], configs={"one": {"execution_tier": "low"}}, manifest=tiers)
    assert site.api.run(flow).status == "completed"
    assert asked(model) == ["gpt-4o", "gpt-4o-mini"]
    assert [row.model for row in site.api.call("get_costs", workflow=flow).by_model] == ["openai-chat:gpt-4o-mini"]


def test_a_key_that_the_server_quotes_is_not_stored(site, model):
    model.says(Status(401, f"{KEY} has been revoked"))
    run = site.api.run(site.workflow([agent("one")]))
    assert "[OPENAI_API_KEY] has been revoked" in run.error.message


@pytest.mark.parametrize(("reply", "nudge"), [(Cut("length"), "cut off"), (" ", "was empty")])
def test_an_unfinished_reply_is_billed_but_does_not_end_the_turn(site, faltering, reply, nudge):
    in_order(faltering, reply)
    assert site.api.run(flow := site.workflow([agent("one")])).status == "completed"
    assert nudge in faltering.requests[1].last
    assert site.api.call("get_costs", workflow=flow).total.usd == pytest.approx(0.006)


@pytest.mark.parametrize(("reply", "calls"), [(Cut("length"), 3), ("", 3), (Cut("content_filter"), 1)])
def test_a_model_that_never_finishes_a_reply_fails_the_step(site, faltering, reply, calls):
    faltering.reply = lambda request: reply
    assert site.api.run(flow := site.workflow([agent("one")])).error.code == "model-error"
    assert site.api.call("get_costs", workflow=flow).total.calls == calls


def test_a_model_that_refuses_images_is_told_so_and_goes_on(site, model):
    flow = site.workflow([agent("one")], files={"db/a.png": b"\x89PNG"})
    in_order(model, call("read_file", path=str(flow / "db/a.png")), Status(400, "Images are not supported"))
    assert site.api.run(flow).status == "completed"
    assert "cannot be shown to this model" in model.requests[-1].last
    assert "image_url" not in str(model.requests[-1].body)


@pytest.mark.parametrize("body", ['{"id": "chatcmpl-1", "choi', {"error": {"message": "Upstream failed"}}])
def test_an_answer_that_is_no_reply_is_tried_again(site, monkeypatch, body):
    class GarblesOnce(ChatCompletions):
        def complete(self, request, message):
            return self.respond(200, body) if len(self.server.requests) == 1 else super().complete(request, message)

    with serving(GarblesOnce) as server:
        providers.use(monkeypatch, server, "openai-chat:gpt-4o")
        run = site.api.run(site.workflow([agent("one")]))
    assert (run.status, len(server.requests)) == ("completed", 2)


def test_a_request_that_is_kept_alive_for_ever_is_given_up_and_sent_again(site, monkeypatch):
    class StallsOnce(ChatCompletions):
        def complete(self, request, message):
            if len(self.server.requests) > 1:
                return super().complete(request, message)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n\r\n")
            return eventually(lambda: not self.wfile.write(b" "))  # until the client hangs up

    monkeypatch.setattr("turnout.agents.model_settings.REQUEST_SECONDS", 2)
    with serving(StallsOnce) as server:
        providers.use(monkeypatch, server, "openai-chat:gpt-4o")
        run = site.api.run(site.workflow([agent("one")]))
    assert (run.status, logged(site, run.run_id, "ModelFailed")[0].details["reason"]) == ("completed", "unavailable")


def test_a_model_that_the_key_may_not_use_gives_way_to_the_next(site, model, monkeypatch):
    monkeypatch.setenv("TURNOUT_MODEL", "openai-chat:gpt-4o,openai-chat:gpt-4o-mini")
    in_order(model, Status(403, "No access"))
    assert site.api.run(site.workflow([agent("one")])).status == "completed"
    assert asked(model) == ["gpt-4o", "gpt-4o-mini"]


@pytest.mark.parametrize(
    ("complaint", "setting"),
    [
        ("Invalid 'tools': array too long. Expected an array with maximum length 128.", "selected_tools"),
        ("max_tokens is too large: 16384. This model supports at most 4096 completion tokens.", "max_output_tokens"),
    ],
)
def test_a_providers_own_limit_is_reported_with_the_setting_that_meets_it(site, model, complaint, setting):
    in_order(model, Status(400, complaint))
    assert setting in site.api.run(site.workflow([agent("one")])).error.message


def test_a_key_with_a_line_end_refuses_the_run(site, model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\r")
    with pytest.raises(Refusal, match="OPENAI_API_KEY has a line break"):
        site.api.run(site.workflow([agent("one")]))
