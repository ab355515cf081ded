import os

import pytest


@pytest.fixture(autouse=True)
def isolated_environment(request, monkeypatch, tmp_path):
    """Unlike other tests, these keep the model and its provider's key. They still have a home of their own."""
    if not request.config.option.live:
        pytest.skip("These tests call a real model. Run them with: make test-live")
    if not os.environ.get("TURNOUT_MODEL"):
        pytest.exit("Set TURNOUT_MODEL to provider:model, and set that provider's key. The calls are billed.", 2)
    for name in list(os.environ):
        if name.startswith(("TURNOUT_", "OTEL_")) and name != "TURNOUT_MODEL":
            monkeypatch.delenv(name)
    monkeypatch.setenv("TURNOUT_HOME", str(tmp_path / "home"))


@pytest.fixture(autouse=True)
def spending(isolated_environment, site):
    """Print what each test spent, whether or not it passed."""
    yield
    for flow in site.flows.glob("*/planning/plan.json"):
        print(site.cli("costs", flow.parents[1]).stdout)
