"""The connection to Temporal, as the environment describes it."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError, TLSConfig

from turnout.error_codes import ErrorCode
from turnout.errors import Refusal
from turnout.store import tables
from turnout.store.home import Home

TIMEOUT_SECONDS = 10

_PREFIX = "TURNOUT_TEMPORAL_"


class Temporal:
    """A connection to the Temporal server, which is made on first use."""

    def __init__(self, home: Home) -> None:
        self.address = home.temporal_address
        self.namespace = _setting("NAMESPACE") or "default"
        self._home = home
        self._tls = _tls()
        self._client: Client | None = None

    @property
    def task_queue(self) -> str:
        """The task queue's name. It includes the home's id, so several installations can share a namespace."""
        return f"turnout-{tables.home.paired_id(self._home.db)}"

    @asynccontextmanager
    async def client(self) -> AsyncIterator[Client]:
        """A client for a few short calls. If they fail or time out, this raises a Refusal."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                self._client = self._client or await Client.connect(
                    self.address, namespace=self.namespace, api_key=_setting("API_KEY") or None, tls=self._tls
                )
                yield self._client
        except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
            raise Refusal(
                ErrorCode.NO_TEMPORAL,
                f"Temporal at {self.address} cannot be used: {str(error).rstrip('.') or 'it does not answer'}. "
                f"Check the server, and the {_PREFIX}* variables.",
            ) from None

    async def workers(self, task_queue: str) -> list[str]:
        """The workers that have polled the task queue in the last few minutes."""
        request = DescribeTaskQueueRequest(
            namespace=self.namespace,
            task_queue=TaskQueue(name=task_queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        async with self.client() as client:
            queue = await client.workflow_service.describe_task_queue(request)
        return sorted(poller.identity for poller in queue.pollers)


def _setting(name: str) -> str:
    return os.environ.get(_PREFIX + name, "").strip()


def _tls() -> TLSConfig | bool:
    """The TLS settings. TLS is on if any credential is set, unless TURNOUT_TEMPORAL_TLS is false."""
    if (switch := _setting("TLS").lower()) not in ("", "true", "false"):
        raise Refusal(ErrorCode.BAD_TEMPORAL, f"Set {_PREFIX}TLS to true or false.")
    ca, cert, key = map(_file, ("TLS_CA", "TLS_CERT", "TLS_KEY"))
    if bool(cert) != bool(key):
        raise Refusal(ErrorCode.BAD_TEMPORAL, f"Set both {_PREFIX}TLS_CERT and {_PREFIX}TLS_KEY, or neither.")
    if switch == "false" or not (switch or ca or cert or _setting("API_KEY")):
        return False
    return TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)


def _file(name: str) -> bytes | None:
    try:
        return Path(path).read_bytes() if (path := _setting(name)) else None
    except OSError as error:
        raise Refusal(
            ErrorCode.BAD_TEMPORAL, f"{_PREFIX}{name} must be the path of a PEM file: {error.strerror}."
        ) from None
