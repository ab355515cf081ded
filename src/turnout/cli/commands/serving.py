"""The commands that keep running: `serve`, `worker` and `mcp`."""

import logging
import resource
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, urlsplit

import typer

from turnout.cli.terminal import say

if TYPE_CHECKING:
    from socket import socket

    from turnout.store.home import Home

commands = typer.Typer()

Folder = Annotated[
    Path,
    typer.Argument(
        metavar="[DIR]",
        exists=True,
        file_okay=False,
        resolve_path=True,
        help="Only the workflows under this folder can be reached.",
    ),
]
MaxRuns = Annotated[int, typer.Option(min=1, metavar="N", help="How many runs execute at once. The rest are queued.")]
Hosts = Annotated[
    list[str] | None,
    typer.Option("--allow-host", metavar="HOST", help="A host name under which a reverse proxy serves Turnout."),
]
Grace = Annotated[int, typer.Option(min=0, metavar="SECONDS", help="How long runs may continue after SIGTERM.")]
Bind = Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen. There is no TLS: put a proxy in front.")]

LOOPBACK = "127.0.0.1"
GRACE = 25
MAX_RUNS = 64
MAX_OPEN_FILES = 65_536
M_ARENA_MAX = -8


@commands.command()
def serve(
    folder: Folder = Path(),
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="N", help="The port to listen on. 0 takes any free port.")
    ] = 7878,
    bind: Bind = LOOPBACK,
    hosts: Hosts = None,
    max_runs: MaxRuns = MAX_RUNS,
    grace: Grace = GRACE,
) -> None:
    """Serve the scheduler, the API and the console."""
    import asyncio

    from turnout.delivery.links import public_url
    from turnout.server import process, static
    from turnout.server.auth import Access

    home = _prepare_process()
    names = [*(hosts or ()), *([urlsplit(url).netloc] if (url := public_url()) else [])]
    access = Access(home, home.secrets.server_token(), [name.lower() for name in names])
    listener = process.listen(bind, port)

    def print_ready() -> None:
        say(f"Serving the workflows under {folder}")
        if home.temporal_address:
            say(f"Runs go to workers, through Temporal at {home.temporal_address}")
        say(f"Sign in: {_url(listener)}/#token={quote(access.token, safe='')}", bold=True)
        if not static.has_console():
            say(static.HOW_TO_GET_IT, dim=True)

    asyncio.run(process.serve(home, folder, listener, access, max_runs=max_runs, grace=grace, on_ready=print_ready))


@commands.command()
def worker(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Serve health checks and metrics on this port.")
    ] = None,
    bind: Bind = LOOPBACK,
    max_runs: MaxRuns = MAX_RUNS,
    grace: Grace = GRACE,
) -> None:
    """Execute the runs that Temporal assigns to this machine."""
    import asyncio

    from turnout.server import process

    home = _prepare_process()
    listener = None if port is None else process.listen(bind, port)

    def print_ready() -> None:
        say(f"Taking runs from Temporal at {home.temporal_address}, up to {max_runs} at once.")
        if listener:
            say(f"Health and metrics: {_url(listener)}")

    asyncio.run(process.work(home, listener, max_runs=max_runs, grace=grace, on_ready=print_ready))


@commands.command()
def mcp(
    folder: Folder = Path(),
    allow_decisions: Annotated[
        bool, typer.Option("--allow-decisions", help="Let the client answer questions, set secrets and widen access.")
    ] = False,
    max_runs: MaxRuns = MAX_RUNS,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long a tool call waits for the run that it started.")
    ] = 20,
) -> None:
    """Serve the operations to an MCP client. It talks on standard input and output."""
    import asyncio

    from turnout import mcp_server

    asyncio.run(
        mcp_server.serve(_prepare_process(), folder, max_runs=max_runs, may_decide=allow_decisions, wait_seconds=wait)
    )


def _url(listener: "socket") -> str:
    address, port, *_ = listener.getsockname()
    host = {"0.0.0.0": LOOPBACK, "::": "[::1]"}.get(address, f"[{address}]" if ":" in address else address)
    return f"http://{host}:{port}"


def _prepare_process() -> "Home":
    """Set the process up to run for a long time, and return the home."""
    from turnout.store.home import Home

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%d %H:%M:%S")
    logging.getLogger("turnout").setLevel(logging.INFO)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    with suppress(ValueError):  # macOS has a lower ceiling than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    _limit_malloc_arenas()
    return Home()


def _limit_malloc_arenas() -> None:
    """glibc gives threads separate heaps, and each keeps its peak size, so a server would grow for days."""
    import ctypes

    with suppress(AttributeError):  # other C libraries have no such setting
        ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)
