import asyncio
import email
import email.policy
import subprocess
from contextlib import closing
from functools import partial

import pytest
from aiosmtpd.controller import Controller

from support.services import free_port
from turnout.delivery import finalize
from turnout.engine.lifecycle import launch
from turnout.engine.lifecycle.driver import drive
from turnout.engine.lifecycle.interpreter import follow_plan
from turnout.engine.tools.runtime import LiveRuntime
from turnout.store.home import Home
from turnout.workflow.definition import load


class Mailbox:
    def __init__(self, port):
        self.url = f"mailto://127.0.0.1:{port}?from=turnout@example.com&to=owner@example.com"
        self.mails, self.recipients, self.delay = [], [], 0

    async def handle_DATA(self, server, session, envelope):  # noqa: N802 (aiosmtpd's name)
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        self.recipients += envelope.rcpt_tos
        await asyncio.sleep(self.delay)
        return "250 OK"


@pytest.fixture
def mailbox():
    port = free_port()
    server = Controller(box := Mailbox(port), hostname="127.0.0.1", port=port, ready_timeout=60)
    server.start()
    yield box
    server.stop()


@pytest.fixture
def home(site):
    with closing(Home(site.home)) as home:
        yield home


async def leave_unsent(notification_id):
    return "It has not been sent yet."


@pytest.fixture
def scheduled(home):
    """Makes a scheduled run and returns its id. Without `finalized`, it stops where a crash before any stage would."""

    def run(folder, route=None, *, finalized=True, **request):
        async def submit():
            workflow = load(folder)
            asked = launch.RunRequest({"mode": route} if route else {}, schedule_id="daily", **request)
            owned = launch.create(home, workflow, launch.admit(home, workflow, asked))
            await drive(owned, partial(follow_plan, runtime=LiveRuntime(send=leave_unsent)))
            if finalized:
                await finalize(home, owned.id)
            return owned.id

        return asyncio.run(submit())

    return run


@pytest.fixture
def stages(site):
    """A run's latest stages, by name."""
    return lambda run_id: {stage.name: stage for stage in site.api.call("get_finalization", run_id=run_id).stages}


@pytest.fixture
def bare(tmp_path):
    subprocess.run(["git", "init", "--quiet", "--bare", tmp_path / "remote.git"], check=True)
    return tmp_path / "remote.git"
