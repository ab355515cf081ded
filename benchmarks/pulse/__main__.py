"""`make bench-pulse`: what Pulse finds with no model, which right fixes it proves, and which wrong ones it rejects.

Name scenarios as arguments to run only those.
"""

import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks.pulse.scenarios import FAULTS, HEALTHY, RIGHT, WRONG_KINDS
from benchmarks.pulse.trials import applies_unasked, of_fault, of_healthy

BY_NAME = {fault.name: fault for fault in FAULTS}
ONE_PASS = "one-pass"
VERDICTS = ("proved", "unproved", "rejected")


def trial(name):
    if name == ONE_PASS:
        outcome = of_fault(BY_NAME["thousands-separator"], [RIGHT])
    else:
        outcome = of_healthy(name, *HEALTHY[name]) if name in HEALTHY else of_fault(BY_NAME[name])
        survivors = [kind for kind in WRONG_KINDS if not outcome.verdicts.get(kind, "rejected").startswith("rejected")]
        outcome.applied_unasked = [kind for kind in survivors if applies_unasked(BY_NAME[name], kind)]
    lines = [f"{name}: {'found' if outcome.found else 'nothing found'}"]
    lines += [f"  {kind}: {' '.join(verdict.split())[:300]}" for kind, verdict in outcome.verdicts.items()]
    print("\n".join(lines), file=sys.stderr)
    return outcome


def main():
    names = sys.argv[1:] or [*BY_NAME, *HEALTHY, ONE_PASS]
    with ProcessPoolExecutor(2) as pool:
        outcomes = dict(zip(names, pool.map(trial, names), strict=True))
    faulty = [(fault, outcomes[fault.name]) for fault in FAULTS if fault.name in outcomes]
    failures, silent = ([each for fault, each in faulty if fault.is_silent == wanted] for wanted in (False, True))
    healthy = [outcomes[name] for name in HEALTHY if name in outcomes]

    groups = {"With a failure": failures, "With a wrong result that passed": silent, "Healthy": healthy}
    found = [[label, len(group), sum(each.found for each in group)] for label, group in groups.items()]
    _print_table(["Workflows", "In all", "Flagged by code, with no model"], found)
    fixes = [_verdicts("Right, to a failure", failures, RIGHT), _verdicts("Right, to a wrong result", silent, RIGHT)]
    fixes += [_verdicts(f"Wrong: {kind}", failures + silent, kind) for kind in WRONG_KINDS]
    _print_table(["Fixes", "In all", *map(str.title, VERDICTS)], fixes)

    afterwards = [each.right_afterwards for each in failures + silent if each.changed]
    first_requests = [size for each in failures + silent for size in each.request_sizes[:1]]
    print(f"Proved fixes that then got an unseen day right: {sum(afterwards)} of {len(afterwards)}")
    print(f"Wrong fixes applied under autonomous: {sum(len(each.applied_unasked) for each in failures + silent)}")
    print(f"Healthy workflows changed: {sum(each.changed for each in healthy)}")
    print(f"Largest first request to the Fixer: {max(first_requests, default=0):,} bytes")
    if one := outcomes.get(ONE_PASS):
        print(f"One pass over one fault: {len(one.request_sizes)} calls, {sum(one.request_sizes):,} bytes of requests")


def _verdicts(label, outcomes, kind):
    counts = Counter(each.verdicts[kind].split()[0] for each in outcomes if kind in each.verdicts)
    return [label, counts.total(), *(counts[verdict] for verdict in VERDICTS)]


def _print_table(header, rows):
    print("\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows]), end="\n\n")


if __name__ == "__main__":
    main()
