"""Loading and checking large plans of several shapes."""

import time
from functools import partial
from itertools import count

from benchmarks import workflows
from benchmarks.harness import interleave, sized, timed
from benchmarks.results import Result
from benchmarks.workflows import diamonds, switch, work
from turnout.workflow.consistent_reads import QUIET_SECONDS

SMALL, LARGE = 1000, 10_000


def looped_diamonds(size):
    return [*diamonds(size)[:-1], switch("again", ["s0", "end"])]


def wide_router(size):
    names = [f"a{n}" for n in range(size - 2)]
    routes = [work(name, "join", context_output=name) for name in names]
    return [switch("mode", names, "routing"), *routes, work("join", context_dependencies=names)]


def deep_nest(size):
    depth = size // 3
    steps = [switch(f"s{n}", [f"s{n + 1}", f"b{n}"], "routing") for n in range(depth)]
    steps.append(work(f"s{depth}", f"j{depth - 1}"))
    for n in reversed(range(depth)):
        steps += [work(f"b{n}"), work(f"j{n}", f"j{n - 1}" if n else "end")]
    return steps


SHAPES = {
    "with 300 switches": diamonds,
    "in one loop": looped_diamonds,
    "under one router": wide_router,
    "in nested routers": deep_nest,
}


def checks(folder, shape, size):
    """Each round plants a different mistake in the last step. No cache can answer, and the check has to find it."""
    *steps, last = shape(size)
    with workflows.client(folder) as api:
        for number in count():
            needs = [*last.get("context_dependencies", []), f"absent-{number}"]
            flow = workflows.write(folder / "flow", [*steps, last | {"context_dependencies": needs}])
            time.sleep(QUIET_SECONDS)  # or else Turnout waits out the rest of it, in case more files follow
            seconds, result = timed(api.check, flow)
            [error] = [finding for finding in result.findings if finding.severity == "error"]
            assert needs[-1] in error.message
            yield {"ms": seconds * 1000}


def measure(folder):
    for name, shape in SHAPES.items():
        contestants = {size: partial(checks, shape=shape, size=size) for size in (SMALL, LARGE)}
        small, large = (each["ms"] for each in interleave(folder, contestants, sized(3, 1)).values())
        yield Result(f"`check` on {SMALL:,} steps {name}", small, "ms", at_most=200)
        smaller = f"at {SMALL:,}"
        yield Result(f"… the same shape with {LARGE:,}", large, "ms", {smaller: small}, against=smaller, at_most=15)
