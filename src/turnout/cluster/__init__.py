"""Several machines: Temporal places runs on workers. Unless its address is set, nothing else in here is imported."""

from collections.abc import Sequence

from turnout.journal.writer import Listener
from turnout.operations.runners.local import BackgroundRunner, InlineRunner, ServingRunner
from turnout.store.home import Home


def caller_runner(home: Home, listeners: Sequence[Listener] = ()) -> InlineRunner:
    """For a caller who waits for the run."""
    if not home.temporal_address:
        return InlineRunner(listeners)
    home.require_cluster()
    from turnout.cluster.dispatch import Follower

    return Follower(home, listeners)


def serving_runner(home: Home, limit: int) -> ServingRunner:
    """For a server. In a cluster it carries nothing itself, so the limit is the workers' affair."""
    if not home.temporal_address:
        return BackgroundRunner(home, limit)
    home.require_cluster()
    from turnout.cluster.dispatch import Dispatcher

    return Dispatcher(home)
