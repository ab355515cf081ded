"""The settings for models and prices take effect."""

import pytest

from support import providers
from support.model import serving
from support.site import agent


def test_a_step_uses_its_own_model_or_else_its_tiers(site, model):
    tiers = {"high": "openai-chat:large", "medium": "openai-chat:middling", "low": "openai-chat:small"}
    configs = {"a": {"execution_tier": "high"}, "c": {"execution_tier": "low"}}
    configs["d"] = {"execution_tier": "high", "execution_llm": "openai-chat:own"}
    site.api.run(site.workflow([*map(agent, "abcd")], configs=configs, manifest={"capabilities": {"models": tiers}}))
    assert [request.body["model"] for request in model.requests] == ["large", "middling", "small", "own"]


def test_pulse_uses_its_own_model(site, model):
    flow = site.workflow([agent("a")], manifest={"capabilities": {"models": {"pulse": "openai-chat:reviewer"}}})
    site.api.call("trigger_pulse", workflow=flow)
    assert {request.body["model"] for request in model.requests} == {"reviewer"}


def test_each_part_of_a_workflows_own_price_is_charged(site, monkeypatch):
    class Writing(providers.Anthropic):
        usage = providers.Anthropic.usage | {"cache_creation_input_tokens": 2000}

    prices = {"anthropic:own": {"input": 1, "cache_read": 10, "cache_write": 100, "output": 1000}}
    with serving(Writing) as server:
        providers.use(monkeypatch, server, "anthropic:own")
        site.api.run(flow := site.workflow([agent("one")], manifest={"budget": {"prices": prices}}))
    millionths = 600 * 1 + 400 * 10 + 2000 * 100 + 100 * 1000
    assert site.api.call("get_costs", workflow=flow).total.usd == pytest.approx(millionths / 1e6)
