"""Waiting for slow disks, networks and other processes without holding up the runs on the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from turnout.store.home import Home
from turnout.store.locks import holding

T = TypeVar("T")

# Not the loop's own pool, which a few unreachable hosts would take away from every operation.
_threads = ThreadPoolExecutor(16, thread_name_prefix="turnout-delivery")


async def in_thread(function: Callable[[], T]) -> T:
    """Work that has begun is waited for even when cancelled, so that it never outlives the lock that covers it."""
    work = _threads.submit(function)
    result = asyncio.wrap_future(work)
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        if not work.cancel():
            await asyncio.gather(result, return_exceptions=True)
        raise


def turn(home: Home, name: str) -> AbstractAsyncContextManager[None]:
    """Wait until no other task or process is in a block of this name."""
    return holding(home.lock_path(name))
