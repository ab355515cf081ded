"""Behaviour that is particular to one provider, against servers that are as strict about it as the real ones."""

import asyncio
import json
import threading

import pytest

from support import providers
from support.model import USAGE, ChatCompletions, Status, call, serving
from support.providers import SIGNATURE, Cut
from support.site import agent, eventually
from turnout.agents.history import History
from turnout.agents.providers import open_client
from turnout.agents.tools import Tool
from turnout.journal.events import RunCreated, VisitStarted
from turnout.journal.state import RunState, VisitState

CLAUDE, GPT, GEMINI = "anthropic:claude-sonnet-5-5", "openai-chat:gpt-4o", "google:gemini-3.8-flash"


@pytest.fixture
def provider(monkeypatch, request):
    """Starts a server with this handler, as the provider of this model."""

    def start(name, handler, *replies):
        server = (context := serving(handler)).__enter__()
        request.addfinalizer(lambda: context.__exit__(None, None, None))
        providers.use(monkeypatch, server, name)
        remaining = iter(replies)
        server.reply = lambda request: next(remaining, "Done.")
        return server

    return start


def run(site, **options):
    return site.api.run(site.workflow([agent("one")], **options), unattended=True)


def total(site):
    return site.api.call("get_costs", workflow=site.flows / "flow").total


@pytest.mark.parametrize(("budget", "bounds"), [({}, [128_000, 128_000]), ({"run_usd": 0.8}, [None, 65_536])])
def test_claude_gets_its_real_limit_or_under_a_budget_more_after_a_cut_off(site, provider, budget, bounds):
    server = provider(CLAUDE, providers.Anthropic, Cut("max_tokens"))
    assert run(site, manifest={"budget": budget}).status == "completed"
    first, second = (request.body["max_tokens"] for request in server.requests)
    assert first == bounds[0] or 16_384 <= first < 20_000
    assert second == bounds[1]


def test_a_reply_that_is_always_cut_off_names_the_setting(site, provider):
    server = provider(CLAUDE, providers.Anthropic, *[Cut("max_tokens")] * 3)
    failed = run(site, configs={"one": {"model_settings": {"max_output_tokens": 500}}})
    assert "max_output_tokens" in failed.error.message
    assert [request.body["max_tokens"] for request in server.requests] == [500] * 3


def test_under_a_budget_a_models_own_limit_is_learnt_from_its_refusal(site, provider):
    refusal = Status(400, "max_tokens is too large: 16384. This model supports at most 4096 completion tokens.")
    server = provider(GPT, ChatCompletions, refusal)
    assert run(site, manifest={"budget": {"run_usd": 5}}).status == "completed"
    assert [request.body["max_completion_tokens"] for request in server.requests] == [16_384, 4096]


def test_a_request_above_the_accounts_rate_limit_is_compacted_and_not_waited_for(site, provider):
    flow = site.workflow([agent("one")], files={"db/f": "baa " * 5000})
    too_large = Status(429, "Request too large for gpt-4o on tokens per min (TPM): Limit 6000, Requested 7500.")
    server = provider(GPT, providers.Metered, call("read_file", path=str(flow / "db/f")), too_large, "NOTES")
    server.window = 128_000
    assert site.api.run(flow).status == "completed"
    assert [bool(request.tools) for request in server.requests] == [True, True, False, True]


@pytest.mark.parametrize("status", [200, 400])
def test_the_reason_that_openrouter_quotes_is_kept(site, provider, monkeypatch, status):
    class OpenRouter(ChatCompletions):
        def complete(self, request, message):
            metadata = {"raw": '{"error": "Thought signature is not valid."}', "provider_name": "Google"}
            self.respond(status, {"error": {"code": 400, "message": "Provider returned error", "metadata": metadata}})

    provider("openrouter:google/gemini-3.8-flash", OpenRouter)
    assert "Thought signature is not valid" in run(site).error.message


def test_anthropics_refusal_and_geminis_malformed_call_are_reported_as_such(site, provider):
    provider(CLAUDE, providers.Anthropic, Cut("refusal"))
    assert "cyber, It could enable harm." in run(site).error.message
    server = provider(GEMINI, providers.Google, *[Cut("MALFORMED_FUNCTION_CALL")] * 3)
    assert "MALFORMED_FUNCTION_CALL" in run(site).error.message
    assert "valid JSON" in json.dumps(server.requests[-1].body)


@pytest.mark.parametrize(
    ("name", "handler"),
    [(CLAUDE, providers.Anthropic), ("openai:gpt-6.1-sol", providers.Responses), (GPT, ChatCompletions)],
)
def test_a_stream_that_ends_early_is_no_reply_and_is_not_free(site, provider, name, handler):
    class BreaksOffOnce(handler):
        def respond(self, code, body, *arguments, **options):
            if len(self.server.requests) == 1:
                events = body.replace('"finish_reason": "stop"', '"finish_reason": null').split("\n\n")
                body = "\n\n".join([*events[: -3 if name == CLAUDE else -2], ""])
            super().respond(code, body, *arguments, **options)

    provider(name, BreaksOffOnce, "Half a", "The whole.")
    chat = site.api.call("send_builder_message", workflow=site.workflow([]), message="Hello.")
    assert [line.text for line in chat.lines] == ["Hello.", "The whole."]
    assert (total(site).calls, total(site).unpriced_calls) == (2, 1)


@pytest.mark.parametrize(
    ("name", "handler"),
    [(CLAUDE, providers.Anthropic), ("openai:gpt-6.1-sol", providers.Responses), (GEMINI, providers.Google)],
)
def test_a_secret_that_occurs_in_a_thinking_signature_leaves_it_intact(site, provider, name, handler):
    site.api.call("set_secret", name="PIN", value=SIGNATURE[4:10])
    server = provider(name, handler, call("write_file", path="a", content=SIGNATURE[4:10]))
    assert run(site).status == "completed"  # the server checks the signature
    assert "[secret:PIN]" in json.dumps(server.requests[-1].body)


def test_a_ref_in_a_result_reaches_gemini_through_a_gateway_as_text(site, provider):
    schema = json.dumps({"items": {"$ref": "#/$defs/Step"}})
    flow = site.workflow([agent("one")], files={"db/schema.json": schema})
    server = provider(
        "openrouter:google/gemini-3.8-flash", providers.OpenRouter, call("read_file", path=str(flow / "db/schema.json"))
    )
    assert site.api.run(flow).status == "completed"
    assert json.loads(server.requests[-1].results[0]) == {"output": schema}


@pytest.mark.parametrize("says_its_length", [True, False])
def test_ollamas_silent_truncation_is_refused_with_the_remedy(site, provider, says_its_length):
    flow = site.workflow([agent("one")], files={"db/f": "baa " * 6000})
    server = provider("ollama:qwen3", providers.Ollama, call("read_file", path=str(flow / "db/f")))
    server.window, server.says_its_length = 4096, says_its_length
    failed = site.api.run(flow)
    assert (failed.error.code, "OLLAMA_CONTEXT_LENGTH" in failed.error.message) == ("context-overflow", True)
    assert len(server.requests) == (1 if says_its_length else 2)


@pytest.mark.parametrize(("name", "times_sent"), [("ollama:qwen3", 10), ("ollama:mistral", 1)])
def test_a_tools_schema_is_counted_as_the_model_is_sent_it(name, times_sent):
    address = {"type": "object", "description": "x" * 1000, "properties": {}}
    fields = {f"to{n}": {"$ref": "#/$defs/Address"} for n in range(10)}
    schema = {"type": "object", "properties": fields, "$defs": {"Address": address}}
    started = VisitStarted(visit=0, step_id="one", type="regular")
    history = History(RunState("run", RunCreated(workflow_key="", revision=""), 0), VisitState(started, 0, None, 0))
    history.use_tools([Tool("send", "", schema, call=None)])
    history.count_tools_for(asyncio.run(open_client(name)))
    assert history.size.all_bytes // 1000 == times_sent


def test_a_request_that_a_crash_cut_off_is_in_the_ledger_as_unpriced(site, model):
    crashed = threading.Event()
    model.reply = lambda request: crashed.wait(60) and "Done."
    process = site.start("run", site.workflow([agent("one")]))
    eventually(lambda: model.requests)
    run_id = site.crash(process)
    crashed.set()
    assert site.api.resume(run_id).status == "completed"
    assert (total(site).calls, total(site).unpriced_calls) == (2, 1)
    assert total(site).output_tokens == USAGE["completion_tokens"]
