"""Health, readiness and Prometheus metrics, for a server or a worker."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal, TurnoutError
from turnout.reports.metrics import current_metrics
from turnout.server.auth import Access
from turnout.server.responses import error_reply
from turnout.store.database import Database

READY_TIMEOUT = 3

ReadinessCheck = Callable[[], Awaitable[object]]


@dataclass(frozen=True)
class Probes:
    """ASGI middleware that answers /healthz, /readyz and /metrics.

    It runs before the host check, because probes call by IP address. Only /metrics reveals anything, so only it needs
    a token.
    """

    app: ASGIApp
    db: Database
    access: Access
    stopping: asyncio.Event
    needs: Mapping[str, ReadinessCheck] = field(default_factory=dict)
    """The readiness checks, by name, besides that of the database."""
    with_records: bool = True
    """Whether the metrics include those that are the same in every process."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply: ASGIApp = self.app
        match scope["path"]:
            case "/healthz":
                reply = JSONResponse({"alive": True})
            case "/readyz":
                reply = await self._readiness()
            case "/metrics":
                reply = await asyncio.to_thread(self._metrics, Request(scope))
        await reply(scope, receive, send)

    async def _readiness(self) -> Response:
        needs: dict[str, ReadinessCheck] = {
            "database": lambda: asyncio.to_thread(self.db.rows, "SELECT 1"),
            **self.needs,
        }
        results = dict(zip(needs, await asyncio.gather(*map(_passes, needs.values())), strict=True))
        results["accepting"] = not self.stopping.is_set()
        return JSONResponse(results, 200 if all(results.values()) else 503)

    def _metrics(self, request: Request) -> Response:
        try:
            if self.access.authenticate(request)[1].is_confined:
                raise Refusal(ErrorCode.FORBIDDEN, "The metrics cover all workflows, and you are confined to some.")
            records = generate_latest(_DatabaseCollector(self.db)) if self.with_records else b""
        except TurnoutError as error:
            return error_reply(error)
        return Response(records + generate_latest(REGISTRY), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _passes(check: ReadinessCheck) -> bool:
    try:
        await asyncio.wait_for(check(), READY_TIMEOUT)
    except (TurnoutError, TimeoutError):
        return False
    return True


@dataclass
class _DatabaseCollector(Collector):
    db: Database

    def collect(self) -> Iterator[Metric]:
        now = current_metrics(self.db)
        runs = GaugeMetricFamily("turnout_runs", "Runs on record.", labels=["workflow", "kind", "status"])
        for labels, count in now.runs.items():
            runs.add_metric(labels, count)
        calls = CounterMetricFamily("turnout_model_calls", "Model calls on record.", labels=["workflow"])
        cost = CounterMetricFamily("turnout_model_cost_usd", "What those with a price have cost.", labels=["workflow"])
        for workflow, (count, usd) in now.spending.items():
            calls.add_metric([workflow], count)
            cost.add_metric([workflow], usd)
        yield from (runs, calls, cost)
        yield GaugeMetricFamily("turnout_questions_open", "Questions that wait for a person.", now.open_questions)
        yield GaugeMetricFamily("turnout_queue_wait_seconds", "The longest wait of any queued run.", now.queue_wait)
