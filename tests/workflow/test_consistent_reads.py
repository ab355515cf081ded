"""A workflow is never loaded from a mixture of two versions."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from types import SimpleNamespace

import pytest

from support.site import script
from turnout.errors import Refusal
from turnout.workflow import consistent_reads
from turnout.workflow.definition import load

STEPS = [f"s{number}" for number in range(30)]


@pytest.fixture
def flow(site):
    folder = site.workflow([script(step_id) for step_id in STEPS])
    write(folder, STEPS, "one")
    return folder


def write(folder, step_ids, version):
    for step_id in step_ids:
        (folder / f"learnings/{step_id}/main.py").write_text(f"# {version}")


def versions(workflow):
    return {workflow.snapshot.code.get(step_id, {}).get("main.py") for step_id in STEPS}


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def while_waiting(monkeypatch, action):
    """Have the loader call `action` in place of each pause, and let no quiet period pass by itself."""
    clock = SimpleNamespace(now=0.0)

    def sleep(_):
        clock.now += 0.1
        action()

    fake = SimpleNamespace(sleep=sleep, monotonic=lambda: clock.now, time=lambda: 0.0)
    monkeypatch.setattr(consistent_reads, "time", fake)
    monkeypatch.setattr(consistent_reads, "QUIET_SECONDS", 0.25)


def test_a_load_during_git_checkouts_holds_one_commit(flow):
    git(flow, "init")
    for version in ("one", "two"):
        write(flow, STEPS, version)
        git(flow, "add", "-A")
        git(flow, "commit", "-m", version)
        git(flow, "tag", version)
    seen = set()
    with ThreadPoolExecutor() as pool:
        checkouts = pool.submit(lambda: [git(flow, "checkout", version) for version in ("one", "two") * 20])
        while not checkouts.done():
            seen.add(frozenset(versions(load(flow))))
    assert checkouts.result()
    assert seen
    assert seen <= {frozenset({b"# one"}), frozenset({b"# two"})}


def test_a_copy_that_is_under_way_is_waited_for(flow, monkeypatch):
    plan = (flow / "planning/plan.json").rename(flow / "plan.json")
    steps = iter(
        [lambda: plan.rename(flow / "planning/plan.json"), *[lambda s=s: write(flow, [s], "two") for s in STEPS]]
    )
    while_waiting(monkeypatch, lambda: next(steps, lambda: None)())
    assert versions(load(flow)) == {b"# two"}


def test_a_stalled_checkout_is_waited_for_and_a_stale_lock_stops_nothing_for_good(flow, monkeypatch):
    (flow / ".git").mkdir()
    (flow / ".git/index.lock").touch()
    write(flow, STEPS[:10], "two")
    pauses = iter([[]] * 20 + [STEPS[10:]])
    while_waiting(monkeypatch, lambda: write(flow, next(pauses, []), "two"))
    assert versions(load(flow)) == {b"# two"}


def test_a_checkout_that_has_so_far_only_emptied_one_folder_is_waited_for(flow, monkeypatch):
    (flow / ".git").mkdir()
    (flow / ".git/index").touch()
    (flow / ".git/index.lock").touch()
    (flow / "learnings/s0/main.py").unlink()
    pauses = iter([STEPS])
    while_waiting(monkeypatch, lambda: write(flow, next(pauses, []), "two"))
    assert versions(load(flow)) == {b"# two"}


def test_files_that_never_stop_changing_are_refused(flow, monkeypatch):
    turns = cycle(["two", "three"])
    while_waiting(monkeypatch, lambda: write(flow, STEPS[:1], next(turns)))
    with pytest.raises(Refusal) as refusal:
        load(flow)
    assert refusal.value.code == "workflow-changing"
