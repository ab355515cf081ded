"""Workflows whose step `work` is done by `acp_agent`."""

from pathlib import Path

from support.site import agent
from turnout.sandbox.packages import packages_folder

PROGRAM = str(Path(__file__).with_name("acp_agent.py"))


def entry(*args, **settings):
    return {"command": "python", "args": ["-P", PROGRAM, *args], "additional_read_paths": [PROGRAM]} | settings


def do(code):
    return f"<do>{code}</do>"


def coded(site, code, *, cli=None, config=None, servers=None, manifest=None, then=(), files=None, **step):
    capabilities = {"coding_agents": {"mine": cli or entry()}, "mcp_servers": servers or {}}
    return site.workflow(
        [agent("work", do(code), **step), *then],
        configs={"work": {"coding_agent": "mine"} | (config or {})},
        manifest={"capabilities": capabilities} | (manifest or {}),
        files=files,
    )


def sessions(run_id):
    """The folders in which the run's coding agents keep their sessions."""
    return list(packages_folder().with_name("sessions").glob(f"{run_id}*"))
