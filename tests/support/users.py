"""Calling Turnout as a user, in this process or over HTTP."""

import asyncio

import httpx2

from support.plans import branch
from support.site import script
from turnout.handlers import execute_run
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.runners.inline import InlineRunner
from turnout.store import users
from turnout.store.home import Home


def approval(**fields):
    """The steps of a plan in which a person decides whether a draft is sent."""
    ask = branch("ask", {"send": "send", "hold": "end"}, route_source="human", **fields)
    return [script("draft"), ask, script("send", "end")]


def add_user(site, name, role, **settings):
    """Add a user, and return a function that calls operations as them."""
    site.api.call("add_user", name=name, role=role, **settings)

    def call(operation, /, **arguments):
        home = Home(site.home)
        try:
            ctx = Context(home, Principal.of(users.require(home.db, name)), InlineRunner(home, execute_run))
            return asyncio.run(find(operation).call(ctx, arguments))
        finally:
            home.close()

    return call


def client_for(server, name, role, **settings):
    """Add a user, and return an HTTP client that sends their token."""
    token = server.call("add_user", name=name, role=role, **settings)["token"]
    return httpx2.Client(base_url=server.url, trust_env=False, timeout=60, headers={"Authorization": f"Bearer {token}"})
