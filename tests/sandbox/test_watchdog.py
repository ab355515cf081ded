import os
import signal

import psutil
import pytest

from support.model import call
from support.site import BLOCK, agent, eventually, processes_under, release, script, trail
from turnout.sandbox.process_tree import MARK_VARIABLE

START_A_DAEMON = """
import subprocess
subprocess.run(["sh", "-c", "env -i setsid sleep 600 &"])
(DB / "started").touch()
"""


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_a_script_and_its_daemon_die_with_their_owner(site, monkeypatch, sandbox):
    monkeypatch.setenv("TURNOUT_SANDBOX", sandbox)
    flow = site.workflow([script("work", code=START_A_DAEMON + BLOCK)])
    owner = site.start("run", flow, start_new_session=True)
    eventually(lambda: (flow / "db/started").exists() and len(processes_under(flow)) == 2)
    os.killpg(owner.pid, signal.SIGKILL)
    eventually(lambda: not processes_under(flow))


def test_a_shell_command_and_an_mcp_server_die_with_their_owner(site, model):
    model.says(call("run_shell", command="sleep 600 & sleep 600"))
    server = {"command": "sh", "args": ["-c", "sleep 600 & sleep 600"]}  # it ignores the end of its input
    shell = site.workflow([agent("work")], "shell")
    served = site.workflow(
        [agent("work")],
        "served",
        configs={"work": {"selected_servers": ["deaf"]}},
        manifest={"capabilities": {"mcp_servers": {"deaf": server}}},
    )
    for flow in (shell, served):
        owner = site.start("run", flow)
        eventually(lambda flow=flow: len(processes_under(flow)) >= 2)
        owner.kill()
        eventually(lambda flow=flow: not processes_under(flow))


def test_a_watchdog_that_was_killed_is_replaced(site):
    flow = site.workflow([script("first", code=BLOCK), script("second", code="time.sleep(600)")])
    owner = site.start("run", flow)
    eventually(lambda: trail(flow) == ["first"])
    [watchdog] = [child for child in psutil.Process(owner.pid).children() if MARK_VARIABLE not in child.environ()]
    watchdog.kill()
    eventually(lambda: watchdog.status() == psutil.STATUS_ZOMBIE)
    release(flow)
    eventually(lambda: trail(flow) == ["first", "second"])
    owner.kill()
    eventually(lambda: not processes_under(flow))
