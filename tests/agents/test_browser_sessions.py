"""Importing a browser's sign-in. tests/heavy has the tests with a real browser."""

import json

import pytest

from support.site import agent, save
from turnout.errors import Refusal
from turnout.store.home import Home

TOKEN = "0123456789abcdef0123"


def state(*stored):
    cookies = [{"name": "session", "value": TOKEN, "domain": ".shop.test", "path": "/", "httpOnly": True}]
    storage = [{"name": name, "value": value} for name, value in stored]
    return {"cookies": cookies, "origins": [{"origin": "https://shop.test", "localStorage": storage}]}


def test_an_imported_file_becomes_a_secret_whose_tokens_are_masked_one_by_one(site):
    saved = state(("auth", '{"jwt":"header.payload.signature"}'), ("theme", "dark"))
    save(file := site.root / "state.json", json.dumps(saved, indent=2).encode("utf-16"))

    done = site.cli("browser", "login", "SHOP", "https://shop.test", "--storage-state", file)

    assert "shop.test" in done.stdout
    secrets = Home(site.home).secrets
    assert json.loads(secrets.get("SHOP")) == saved
    assert secrets.mask()(f"{TOKEN} header.payload.signature dark") == "[secret:SHOP] [secret:SHOP] dark"


def test_a_large_cache_in_local_storage_is_left_out_and_named(site):
    saved = json.dumps(state(("cache", "x" * 100_000), ("token", "abc")))
    assert site.api.call("set_browser_session", name="SHOP", storage_state=saved).left_out == ["cache"]
    assert json.loads(Home(site.home).secrets.get("SHOP")) == state(("token", "abc"))


@pytest.mark.parametrize("text", ["", f'[{{"value": "{TOKEN}"}}]', '{"cookies": [], "origins": []}'])
def test_what_is_no_sign_in_is_refused_without_being_quoted(site, text):
    with pytest.raises(Refusal) as caught:
        site.api.call("set_browser_session", name="SHOP", storage_state=text)
    assert caught.value.code == "invalid-browser-session"
    assert TOKEN not in caught.value.message


def test_a_run_that_needs_a_browser_is_refused_with_the_line_that_installs_it(site, model, monkeypatch):
    monkeypatch.setenv("PATH", str(site.root / "bin"))
    with pytest.raises(Refusal, match="npm install -g @playwright/mcp@"):
        site.api.run(site.workflow([agent("a")], configs={"a": {"browser": True}}))
