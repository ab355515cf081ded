"""Turns an entry of `mcp_servers` into a server to connect to, with its secrets and, for a program, its sandbox."""

import asyncio
import json
import os
import re
import shlex
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

from httpx2 import Auth
from uv import find_uv_bin

from turnout.agents.mcp.connection import Server
from turnout.agents.mcp.transports import over_http, over_stdio
from turnout.engine.environment.access import build_policy
from turnout.engine.environment.secrets import reveal, with_secrets
from turnout.engine.environment.workspace import temporary_home
from turnout.engine.run import OwnedRun
from turnout.error_codes import ErrorCode
from turnout.errors import Failure
from turnout.sandbox.environment import inherited_environment
from turnout.sandbox.files import Denied
from turnout.sandbox.packages import Python, packages_folder, python_with
from turnout.sandbox.process import Process, start_process
from turnout.sandbox.programs import find_program, installation_paths
from turnout.store.masking import Mask
from turnout.workflow.manifest import McpServer
from turnout.workflow.model import SECRET_REFERENCE
from turnout.workflow.snapshot import MANIFEST
from turnout.workflow.variables import fill

_DENIAL = re.compile(r"permission denied|operation not permitted|access denied|EACCES|EPERM", re.IGNORECASE)


async def server_for(run: OwnedRun, name: str) -> Server:
    """The description of the manifest's server `name`. Nothing is started yet."""
    capabilities = run.workflow.manifest.capabilities
    entry = capabilities.mcp_servers[name]
    referenced = SECRET_REFERENCE.findall("\n".join((entry.headers if entry.url else entry.env).values()))
    secrets = await reveal(run, {*referenced, *entry.selected_secrets})
    if entry.url:
        auth = await _oauth(run, name, entry.url, entry.oauth_secret) if entry.oauth_secret else None
        connect = partial(over_http, entry.url, with_secrets(entry.headers, secrets), auth)
        return Server(name, entry.timeout_seconds, connect)
    python = await python_with(capabilities.python_packages, hidden=[run.home.path])
    program = await asyncio.to_thread(_StdioServer, run, name, entry, python, secrets)
    return Server(name, entry.timeout_seconds, lambda log: over_stdio(program.start(), log), program.hint)


async def _oauth(run: OwnedRun, server: str, url: str, secret: str) -> Auth:
    from turnout.agents.mcp.oauth import Login, SecretTokenStore, stored_auth

    remedy = f"Sign in with: {shlex.join(['turnout', 'mcp-login', str(run.workflow.folder), server])}"
    login = Login.decode((await reveal(run, [secret]))[secret])
    if not login or login.url != url:
        raise Failure(ErrorCode.MCP_ERROR, f"The secret {secret} holds no sign-in to {url}. {remedy}")

    def mask(value: str) -> None:
        run.journal.mask = Mask({secret: value}, run.journal.mask)

    return stored_auth(login, SecretTokenStore(run.home.secrets, secret, url, mask), remedy)


class _StdioServer:
    def __init__(self, run: OwnedRun, name: str, entry: McpServer, python: Python, secrets: Mapping[str, str]) -> None:
        self._run = run
        self._entry = entry
        self._setting = f"capabilities.mcp_servers.{name} in {MANIFEST}"
        self._cache = _cache_folder(run, name)
        self._environment = self._build_environment(python, secrets)
        self._executable = self._find_executable(entry.command or "")
        self._arguments = [fill(argument, run.defined_variables | run.supplied_variables) for argument in entry.args]
        self._policy = build_policy(
            run,
            read=[*python.read, *installation_paths(self._executable)],
            write=[self._cache],
            additional_read=entry.additional_read_paths,
            additional_write=entry.additional_write_paths,
            network=entry.network,
        )

    @asynccontextmanager
    async def start(self) -> AsyncIterator[Process]:
        async with temporary_home(self._run.id) as home:
            await self._run.journal.commit()
            async with start_process(
                [str(self._executable), *self._arguments],
                cwd=self._run.workflow.folder,
                env={"HOME": str(home), "TMPDIR": str(home), **self._environment},
                policy=replace(self._policy, write=(*self._policy.write, home)),
                tag=self._run.id,
            ) as process:
                yield process

    def hint(self, error_output: str) -> str:
        """The setting that may help a failed server, if its arguments name a closed path or it reported a denial."""
        if closed := [argument for argument in self._arguments if self._is_closed_path(argument)]:
            setting = f'"additional_read_paths": {json.dumps(closed)} (or additional_write_paths)'
        elif _DENIAL.search(error_output):
            setting = "the path in additional_read_paths or additional_write_paths"
            setting += "" if self._entry.network else ', or "network": true,'
        else:
            return ""
        return f"\nIf the sandbox stopped it, put {setting} under {self._setting}."

    def _is_closed_path(self, argument: str) -> bool:
        path = self._run.workflow.folder / argument
        try:
            self._policy.resolve(path)
        except Denied:
            return bool(argument) and os.path.exists(path)
        return False

    def _build_environment(self, python: Python, secrets: Mapping[str, str]) -> dict[str, str]:
        inherited = inherited_environment((), network=self._entry.network)
        # Turnout brings uv with it, so "uvx" works on a machine that has none.
        path = [str(python.executable.parent), inherited.get("PATH", os.defpath), os.path.dirname(find_uv_bin())]
        return {
            **inherited,
            "PATH": os.pathsep.join(path),
            "XDG_CACHE_HOME": str(self._cache),
            "npm_config_cache": str(self._cache / "npm"),
            **{f"SECRET_{name}": secrets[name] for name in self._entry.selected_secrets},
            **with_secrets(self._entry.env, secrets),
        }

    def _find_executable(self, command: str) -> Path:
        if found := find_program(command, self._run.workflow.folder, self._environment["PATH"]):
            return found
        raise Failure(
            ErrorCode.MCP_ERROR,
            f'The command "{command}" of {self._setting} is not a program on the PATH or in the workflow\'s folder. '
            'Install it or give its full path, and put its arguments in "args".',
        )


def _cache_folder(run: OwnedRun, name: str) -> Path:
    """A folder for the downloads of uvx and npx. Each server has its own, so that none can change another's code."""
    key = sha256(json.dumps([str(run.workflow.folder), name]).encode()).hexdigest()[:24]
    folder = packages_folder().with_name("servers") / key
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
