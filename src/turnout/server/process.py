"""The server and worker processes: starting up, running the background loops, and shutting down gracefully."""

import asyncio
import logging
import math
import os
import signal
import socket
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp

from turnout.cluster import serving_runner
from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.operations.authoring.workflows import list_workflows
from turnout.operations.context import Context
from turnout.runners.base import ServingRunner
from turnout.scheduling.scheduler import Scheduler
from turnout.server.app import application
from turnout.server.auth import OWNER, Access
from turnout.server.ntfy import listen_to_ntfy
from turnout.server.outbox import close_slack_messages, send_outbox
from turnout.server.polling import pick_up_deliveries, pick_up_runs
from turnout.server.probes import Probes
from turnout.server.slack import listen_to_slack
from turnout.store.discovery import discover
from turnout.store.home import Home
from turnout.store.servers import announced

log = logging.getLogger(__name__)


def background_loops(ctx: Context, runner: ServingRunner) -> list[Coroutine[None, None, None]]:
    """The server's background tasks. They are cancelled at shutdown, and one that raises stops the server."""
    scheduler = Scheduler(ctx.home, lambda: discover(ctx.root or Path.cwd()))
    return [
        pick_up_runs(ctx, runner, scheduler.between_ticks),
        pick_up_deliveries(ctx),
        scheduler.run(),
        send_outbox(ctx),
        close_slack_messages(ctx),
        listen_to_slack(ctx),
        listen_to_ntfy(ctx),
    ]


def listen(address: str, port: int) -> socket.socket:
    """Open the listening socket, or refuse with the reason."""
    try:
        family = socket.AF_INET6 if ip_address(address).version == 6 else socket.AF_INET
        return socket.create_server((address, port), family=family)
    except ValueError:
        raise Refusal(ErrorCode.INVALID_ARGUMENTS, "--bind takes an IP address, such as 0.0.0.0 for all.") from None
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        message = f"Port {port} cannot be used on {address}: {reason}. Give another with --port."
        raise Refusal(ErrorCode.PORT_UNAVAILABLE, message) from None


async def serve(
    home: Home,
    root: Path,
    listener: socket.socket,
    access: Access,
    *,
    max_runs: int,
    grace: float,
    on_ready: Callable[[], None],
) -> None:
    """Serve until a signal comes, then give runs `grace` seconds to finish. A second signal interrupts them."""
    runner, stopping = serving_runner(home, max_runs), asyncio.Event()
    ctx = Context(home, OWNER, runner, root)
    list_workflows(ctx)  # which makes their ids known
    web = _web_server(Probes(application(ctx, access, stopping), home.db, access, stopping), grace)

    def stop() -> None:
        if stopping.is_set():
            web.force_exit = True
            runner.interrupt()
        stopping.set()

    _on_signals(stop)
    serving = asyncio.create_task(web.serve([listener]))
    loops = [asyncio.create_task(loop) for loop in background_loops(ctx, runner)]
    with announced(home, root):
        on_ready()
        asked = asyncio.create_task(stopping.wait())
        ended, _ = await asyncio.wait([asked, serving, *loops], return_when=asyncio.FIRST_COMPLETED)
    log.info("Stopping. Running work has %g seconds to finish; signal again to interrupt it now.", grace)
    stopping.set()
    web.should_exit = True
    for loop in loops:
        loop.cancel()
    await asyncio.gather(runner.drain(grace), serving, *loops, return_exceptions=True)
    for task in ended:
        task.result()


async def work(
    home: Home, listener: socket.socket | None, *, max_runs: int, grace: float, on_ready: Callable[[], None]
) -> None:
    """Run a cluster worker. If it has a listener, it also serves health and metrics."""
    home.require_cluster()
    from turnout.cluster.worker import RunWorker

    worker, access = RunWorker(home, max_runs=max_runs, grace=grace), Access(home, home.secrets.server_token())
    needs = {"temporal": worker.reach_temporal}
    web = _web_server(Probes(Response(status_code=404), home.db, access, worker.stopping, needs, with_records=False), 0)
    serving = [asyncio.create_task(web.serve([listener]))] if listener else []
    _on_signals(worker.stop)
    try:
        await worker.work(on_ready)
    finally:
        web.should_exit = True
        await asyncio.gather(*serving)


def _on_signals(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            asyncio.get_running_loop().add_signal_handler(number, stop)


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Install no handlers. `serve` handles signals, because it must drain runs as well as requests."""
        yield


def _web_server(app: ASGIApp, grace: float) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=math.ceil(grace) or 1,
    )
    return _WebServer(config)
