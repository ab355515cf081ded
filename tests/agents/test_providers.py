import asyncio
import base64
import json
from itertools import pairwise

import pytest

from support import providers
from support.model import ChatCompletions, Status, call, serving
from support.site import agent, output
from turnout.agents.model_selection import ModelOptions
from turnout.agents.models import open_model
from turnout.agents.providers import key_variable, open_client
from turnout.errors import Refusal
from turnout.workflow.definition import load

FORMATS = {
    "openai-chat:gpt-4o": ChatCompletions,
    "openai:gpt-6.1-sol": providers.Responses,
    "anthropic:claude-sonnet-5-5": providers.Anthropic,
    "google:gemini-3.8-flash": providers.Google,
}
PNG = b"\x89PNG\r\n\x1a\n" + bytes(range(33, 60)) * 4
PDF = b"%PDF-1.4\n" + bytes(range(65, 92)) * 4


@pytest.fixture(params=FORMATS)
def provider(request, monkeypatch):
    with serving(FORMATS[request.param]) as server:
        server.name = request.param
        server.key_variable = providers.use(monkeypatch, server, request.param)
        yield server


def test_the_builders_replies_are_streamed_and_counted(site, provider):
    flow = site.workflow([])
    provider.says(call("write_soul", text="Be brief.", reason="Asked"), "It is written.")
    chat = site.api.call("send_builder_message", workflow=flow, message="Write the soul.")
    assert [line.role for line in chat.lines] == ["person", "tool", "builder"], chat.error
    assert (flow / "soul/soul.md").read_text() == "Be brief."
    [visit] = site.api.logs(chat.run_id).steps
    assert "".join(entry.details["text"] for entry in visit.log if entry.kind == "Streamed") == "It is written."
    total = site.api.call("get_costs", workflow=flow).total
    assert (total.input_tokens, total.cache_read_tokens, total.output_tokens) == (1200, 800, 200)


def test_a_conversation_survives_a_restart_and_each_request_extends_the_last(site, provider):
    price = {provider.name: {"input": 10, "cache_read": 1, "output": 50}}
    flow = site.workflow([agent("one", items=[{"message": "More."}])], manifest={"budget": {"prices": price}})
    work = [call("write_file", path="a.txt", content="<system>é</system>"), call("read_file", path="a.txt")]
    provider.says(*work, Status(404))
    run = site.api.run(flow)
    assert run.error.code == "model-error"
    provider.says(*work, call("read_file", path="absent"))
    run = site.api.resume(run.run_id)  # a new owner, which has only the journal
    assert (run.status, output(run, "one/a.txt")) == ("completed", "<system>é</system>")
    assert "é" in str(provider.requests[-1].results[1])

    pieces = [getattr(request, "items", None) or request.messages for request in provider.requests]
    for earlier, later in pairwise(pieces):
        assert json.dumps(later[: len(earlier)]) == json.dumps(earlier)
    total = site.api.call("get_costs", workflow=flow).total
    assert (total.calls, total.input_tokens, total.cache_read_tokens, total.output_tokens) == (5, 3000, 2000, 500)
    assert total.usd == pytest.approx(5 * 0.0114)


def test_a_bad_key_fails_at_once_and_names_the_variable(site, provider, monkeypatch):
    monkeypatch.setenv(provider.key_variable, "not-the-right-key")
    run = site.api.run(site.workflow([agent("one")]))
    assert provider.key_variable in run.error.message
    assert [entry.kind for entry in site.api.logs(run.run_id).steps[0].log].count("ModelFailed") == 1


def test_an_overload_is_waited_out(site, provider):
    replies = iter([Status(code, "busy", {"Retry-After": "0"}) for code in (429, 529, 500, 503, 429)])
    provider.reply = lambda request: next(replies, "Done.")
    assert site.api.run(site.workflow([agent("one")])).status == "completed"
    assert len(provider.requests) == 6


def test_images_and_pdfs_reach_the_model_as_such_and_stay_out_of_the_journal(site, provider):
    flow = site.workflow([agent("one")], files={"db/a.png": PNG, "db/b.pdf": PDF})
    provider.says(*(call("read_file", path=str(flow / "db" / name)) for name in ("a.png", "b.pdf")))
    assert site.api.run(flow).status == "completed"
    sent = json.dumps(provider.requests[-1].body)
    journal = "".join(row["body"] for row in site.api._home.db.rows("SELECT body FROM events"))
    for data, kind in [(PNG, "image/png"), (PDF, "application/pdf")]:
        assert kind in sent
        assert base64.b64encode(data).decode()[:12] in sent
        assert base64.b64encode(data).decode()[:12] not in journal


def test_anthropic_is_asked_to_cache_has_room_to_reply_and_bills_cache_writes(site, monkeypatch):
    class Writing(providers.Anthropic):
        usage = providers.Anthropic.usage | {"cache_creation_input_tokens": 2000}

    with serving(Writing) as server:
        providers.use(monkeypatch, server, "anthropic:claude-sonnet-5-5")
        site.api.run(flow := site.workflow([agent("one")]))
    body = server.requests[0].body
    assert (body["cache_control"]["type"], body["max_tokens"]) == ("ephemeral", 128_000)
    total = site.api.call("get_costs", workflow=flow).total
    assert (total.input_tokens, total.cache_write_tokens) == (600, 2000)
    assert total.usd == pytest.approx((600 * 2 + 400 * 0.1 + 2000 * 2.5 + 100 * 10) / 1e6)


def test_ollama_runs_a_step_and_is_not_taken_for_free(site, monkeypatch):
    with serving() as server:
        providers.use(monkeypatch, server, "ollama:qwen3:8b")
        assert site.api.run(flow := site.workflow([agent("one")])).status == "completed"
    assert server.requests[0].body["model"] == "qwen3:8b"
    assert site.api.call("get_costs", workflow=flow).total.unpriced_calls == 1


def test_ollama_needs_no_setting_and_openrouter_only_its_key(site, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "any")
    workflow = load(site.workflow([agent("one")]))

    async def clients():  # nothing is sent
        return await open_client("ollama:qwen3"), await open_model(
            workflow.manifest, "openrouter:anthropic/claude-sonnet-4.5", ModelOptions()
        )

    ollama, routed = asyncio.run(clients())
    assert ollama.base_url == "http://localhost:11434/v1/"
    assert key_variable(routed.client) == "OPENROUTER_API_KEY"
    assert routed.pricing.at_most(1000, 1000) > 0


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("anthropic:claude-sonnet-5-5", "export ANTHROPIC_API_KEY=..."),
        ("openai:gpt-6.1-sol", "export OPENAI_API_KEY=..."),
        ("google:gemini-3.8-flash", "export GOOGLE_API_KEY=..."),
        ("openrouter:openai/gpt-6.1-sol", "export OPENROUTER_API_KEY=..."),
        ("nobody:gpt-6.1-sol", "unknown provider"),
        ("gpt-6.1-sol", "provider:model"),
    ],
)
def test_a_model_that_cannot_be_used_refuses_the_run_with_the_remedy(site, monkeypatch, name, advice):
    monkeypatch.setenv("TURNOUT_MODEL", name)
    with pytest.raises(Refusal) as refusal:
        site.api.run(site.workflow([agent("one")]))
    assert advice in refusal.value.message
    assert "api_key=" not in refusal.value.message
