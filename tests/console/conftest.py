"""One browser and one server for all of these tests. Each test has workflows and a browser profile of its own."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support import model as stand_in
from support.console import AXE, Console, environment
from support.server import Server
from support.site import Site
from turnout.server.static import has_console


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    needs = {
        "chromium on the PATH": chromium,
        "the built console (make setup, with Node.js)": has_console() and AXE.exists(),
    }
    if missing := [name for name, found in needs.items() if not found]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {' and '.join(missing)}")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def served(browser, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("console"))
    with stand_in.serving() as model:
        yield site, Server(site, env=environment(site, model)), model
        site.close()


@pytest.fixture
def console(browser, served):
    """Signed in. The test fails on any exception in the page, breach of its policy, or request to another host."""
    site, server, model = served
    model.says()
    console = Console(browser, site, server, model)
    yield console
    console.page.context.close()
    assert console.problems == []
