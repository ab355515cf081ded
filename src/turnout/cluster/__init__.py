"""Several machines: Temporal places runs on workers. Unless its address is set, nothing else in here is imported."""

from collections.abc import Sequence

from turnout.handlers import execute_run
from turnout.journal.writer import Listener
from turnout.runners.background import BackgroundRunner
from turnout.runners.base import ServingRunner
from turnout.runners.inline import InlineRunner
from turnout.store.home import Home


def caller_runner(home: Home, listeners: Sequence[Listener] = ()) -> InlineRunner:
    """The runner for a caller who waits for the run, such as a command."""
    if not home.temporal_address:
        return InlineRunner(home, execute_run, listeners)
    home.require_cluster()
    from turnout.cluster.dispatch import FollowingRunner

    return FollowingRunner(home, listeners)


def serving_runner(home: Home, limit: int) -> ServingRunner:
    """The runner for a server. In a cluster it executes nothing itself, and each worker has a limit of its own."""
    if not home.temporal_address:
        return BackgroundRunner(home, execute_run, limit)
    home.require_cluster()
    from turnout.cluster.dispatch import Dispatcher

    return Dispatcher(home)
