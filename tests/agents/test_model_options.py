"""model_settings, web_search, a run's own model, the clouds, and doctor --live."""

import json

import pytest

from support import providers
from support.editing import Editor
from support.model import Call, ChatCompletions, Status, serving
from support.providers import Cut
from support.servers import logged
from support.site import agent
from turnout import Refusal
from turnout.workflow.edits.saving import NeedsPerson

CLAUDE = "anthropic:claude-sonnet-5-5"


def configured(site, manifest=None, **config):
    return site.workflow([agent("one")], configs={"one": config}, manifest=manifest)


def test_a_steps_settings_win_over_the_models(site, model):
    for_model = {"openai-chat:gpt-4o": {"temperature": 1, "top_p": 0.5, "openai_user": "me"}}
    settings = {"temperature": 0.25, "max_output_tokens": 900, "service_tier": "flex"}
    site.api.run(configured(site, {"capabilities": {"model_settings": for_model}}, model_settings=settings))
    sent = {"temperature": 0.25, "top_p": 0.5, "user": "me", "max_completion_tokens": 900, "service_tier": "flex"}
    assert model.requests[0].body.items() >= sent.items()


@pytest.mark.parametrize(("level", "effort"), [("high", "high"), ("off", "none")])
def test_thinking_becomes_the_providers_own_setting(site, monkeypatch, level, effort):
    with serving(providers.Responses) as server:
        providers.use(monkeypatch, server, "openai:gpt-5.2")
        site.api.run(configured(site, model_settings={"thinking": level}))
    assert server.requests[0].body["reasoning"]["effort"] == effort


@pytest.mark.parametrize(
    ("config", "advice"),
    [
        ({"model_settings": {"temprature": 0}}, '"temperature"'),
        ({"model_settings": {"openai_usr": "me"}}, '"openai_user"'),
        ({"model_settings": {"max_tokens": 5}}, "max_output_tokens"),
        ({"model_settings": {"thinking": "lots"}}, "model_settings.thinking"),
        ({"web_search": True}, "no web search of its own"),
        ({"web_search": True, "network": False}, "Remove one"),
    ],
)
def test_options_that_cannot_work_refuse_the_run(site, model, config, advice):
    with pytest.raises(Refusal, match=advice):
        site.api.run(configured(site, **config))
    assert model.requests == []


def test_auto_searches_only_with_a_model_that_can(site, model):
    assert site.api.run(configured(site, web_search="auto")).status == "completed"
    assert "web_search_options" not in model.requests[0].body


@pytest.mark.parametrize(("prices", "tokens_usd"), [({}, 0.00224), ({CLAUDE: {"input": 0, "output": 0}}, 0)])
def test_web_searches_are_billed_and_a_paused_turn_goes_on(site, monkeypatch, prices, tokens_usd):
    class Searching(providers.Anthropic):
        usage = providers.Anthropic.usage | {"server_tool_use": {"web_search_requests": 2, "web_fetch_requests": 0}}

    with serving(Searching) as server:
        providers.use(monkeypatch, server, CLAUDE)
        server.reply = lambda request: Cut("pause_turn") if len(server.requests) == 1 else "Found."
        run = site.api.run(flow := configured(site, {"budget": {"prices": prices, "run_usd": 5}}, web_search=True))
    assert run.status == "completed", run.error
    assert server.requests[0].body["tools"][-1]["name"] == "web_search"
    assert server.requests[1].body["messages"][-1]["role"] == "assistant"
    assert site.api.call("get_costs", workflow=flow).total.usd == pytest.approx(2 * (tokens_usd + 0.02))


def test_a_searchs_results_go_back_intact_and_a_cited_sentence_stays_whole(site, monkeypatch):
    page = {"type": "web_search_result", "url": "https://example.com", "title": "A", "encrypted_content": "xxPIN4xx"}
    search = [
        {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "bridge"}},
        {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page]},
        {"type": "text", "text": "It is "},
        {"type": "text", "text": "412 metres long."},
    ]

    class Searching(providers.Anthropic):
        def render(self, request, reply):
            return super().render(request, reply) | {"content": search}

    site.api.call("set_secret", name="PIN", value="PIN4")
    flow = site.workflow([agent("one", items=[{"message": "More."}])], configs={"one": {"web_search": True}})
    with serving(Searching) as server:
        providers.use(monkeypatch, server, CLAUDE)
        run = site.api.run(flow)
    assert server.requests[1].body["messages"][1]["content"][1]["content"][0]["encrypted_content"] == "xxPIN4xx"
    assert logged(site, run, "Replied")[0]["text"] == "It is 412 metres long."


@pytest.mark.parametrize("change", [{"web_search": "auto"}, {"model_settings": {"extra_body": {"tools": []}}}])
def test_an_agent_may_tune_a_model_but_not_give_it_tools(site, change):
    editor = Editor(site, configured(site), person=False)
    editor.update_step_config(step_id="one", model_settings={"thinking": "low"})
    with pytest.raises(NeedsPerson):
        editor.update_step_config(step_id="one", **change)


def test_a_runs_own_model_replaces_only_the_default_and_lasts_through_a_resume(site, model, monkeypatch):
    flow = site.workflow([agent("own"), agent("default")], configs={"own": {"execution_llm": "openai-chat:own"}})
    monkeypatch.delenv("TURNOUT_MODEL")
    model.reply = lambda request: Status(404) if len(model.requests) == 2 else "Done."
    failed = json.loads(site.cli("run", flow, "--model", "openai-chat:mine", "--json", status=1).stdout)
    assert site.api.resume(failed["run_id"]).status == "completed"
    assert [request.body["model"] for request in model.requests] == ["own", "mine", "mine"]


@pytest.mark.parametrize(
    ("name", "handler"),
    [
        ("azure:gpt-4o", ChatCompletions),
        ("google-cloud:gemini-3.8-flash", providers.Google),
        ("bedrock:amazon.nova-pro-v1:0", providers.Bedrock),
    ],
)
def test_a_clouds_model_does_a_step_and_is_priced(site, monkeypatch, name, handler):
    with serving(handler) as server:
        providers.use(monkeypatch, server, name)
        server.says(Call("list_files", "{}"))
        run = site.api.run(flow := configured(site))
    assert run.status == "completed", run.error
    assert "empty" in str(server.requests[-1].results)
    assert site.api.call("get_costs", workflow=flow).total.usd > 0


@pytest.mark.parametrize(
    ("name", "variable"),
    [("azure:gpt-4o", "AZURE_OPENAI_ENDPOINT"), ("bedrock:amazon.nova-pro-v1:0", "AWS_DEFAULT_REGION")],
)
def test_a_cloud_that_is_not_set_up_names_what_it_lacks(site, monkeypatch, name, variable):
    providers.isolate_from_aws(monkeypatch)
    monkeypatch.setenv("TURNOUT_MODEL", name)
    with pytest.raises(Refusal, match=variable):
        site.api.run(configured(site))


def test_doctor_live_makes_one_call_with_a_tool_to_each_model(site, model, monkeypatch):
    replies = {"gpt-4o": Call("report_ready", "{}"), "chatty": "Hello!", "gone": Status(404, "No such model")}
    monkeypatch.setenv("TURNOUT_MODEL", ",".join(f"openai-chat:{name}" for name in replies))
    model.reply = lambda request: replies[request.body["model"]]
    checks = json.loads(site.cli("doctor", "--live", "--json", status=2).stdout)["checks"][-3:]
    assert [check["status"] for check in checks] == ["ok", "error", "error"]
    assert "$0.003" in checks[0]["message"]
    assert "did not call" in checks[1]["message"]
    assert "No such model" in checks[2]["message"]
    assert len(model.requests) == 3
