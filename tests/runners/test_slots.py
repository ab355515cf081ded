import asyncio
from collections import Counter

from support.server import Server
from support.site import BLOCK, eventually, release, script, trail
from turnout.runners.slots import Slots


async def demand(slots, granted, **wanted):
    """Ask for so many slots for each workflow, in turn, and count those that are given."""

    async def take(key):
        await slots.acquire(key)
        granted[key] += 1

    tasks = [asyncio.create_task(take(key)) for key, count in wanted.items() for _ in range(count)]
    await asyncio.sleep(0.01)
    return tasks


def test_busy_workflows_leave_room_for_a_quiet_one():
    async def main():
        slots, granted = Slots(64), Counter()
        await demand(slots, granted, first=70, second=70, third=70, quiet=1)
        return dict(granted)

    assert asyncio.run(main()) == {"first": 56, "second": 4, "third": 2, "quiet": 1}


def test_a_freed_slot_goes_to_the_workflow_that_has_fewest_and_never_to_one_that_gave_up():
    async def main():
        slots, granted = Slots(4), Counter()
        await demand(slots, granted, busy=10)
        [gave_up] = await demand(slots, granted, impatient=1)
        await demand(slots, granted, late=5)
        gave_up.cancel()
        for _ in range(2):
            slots.release("busy")
        await asyncio.sleep(0.01)
        return dict(granted)

    assert asyncio.run(main()) == {"busy": 4, "late": 2}


def test_a_server_runs_another_workflow_while_one_has_more_runs_than_slots(site):
    slow, other = site.workflow([script("wait", code=BLOCK)], "slow"), site.workflow([script("go")], "other")
    server = Server(site, "--max-runs", 8)
    for _ in range(10):
        server.call("run_full_workflow", workflow="slow")
    server.call("run_full_workflow", workflow="other")
    eventually(lambda: trail(other) and len(trail(slow)) == 7)
    release(slow)
    eventually(lambda: len(trail(slow)) == 10)
