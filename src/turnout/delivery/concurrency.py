"""The thread pool and locks that keep slow disks, networks and other processes from blocking the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager
from typing import TypeVar

from turnout.store.home import Home
from turnout.store.locks import holding

T = TypeVar("T")

# A pool of its own, because a few unreachable hosts would otherwise use up the threads that operations need.
_threads = ThreadPoolExecutor(16, thread_name_prefix="turnout-delivery")


async def in_thread(function: Callable[[], T]) -> T:
    """Run slow work in the delivery pool. If cancelled, wait for it to end, so that it never outlives a lock."""
    work = _threads.submit(function)
    result = asyncio.wrap_future(work)
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        if not work.cancel():
            await asyncio.gather(result, return_exceptions=True)
        raise


def named_lock(home: Home, name: str) -> AbstractAsyncContextManager[None]:
    """A lock that all tasks and processes of a home share. Entering it waits until it is free."""
    return holding(home.lock_path(name))
