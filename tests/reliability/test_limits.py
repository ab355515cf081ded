"""Input past a stated limit is refused by a command that has little memory and little processor time."""

import json
import os
import subprocess

import pytest

from support.editing import batch
from support.plans import ask, routing, work
from support.schedules import schedule
from support.site import COMMAND, save, script

MB = 2**20
CAPS = f"ulimit -d {768 * 1024} && ulimit -t 15"
PLAN = "planning/plan.json"


def capped(*words, stdin=os.devnull, status=2):
    with open(stdin) as file:
        command = ["sh", "-c", f'{CAPS} && exec "$@"', "sh", COMMAND, *map(str, words)]
        done = subprocess.run(command, stdin=file, capture_output=True, text=True)
    said = done.stdout + done.stderr
    assert (done.returncode, "Traceback" in said, len(said) < 2000) == (status, False, True), said[-2000:]
    return said


def sparse(path, size):
    save(path, "")
    os.truncate(path, size)
    return path


def gate(**check):
    return {"files": [{"file_name": "out.json", "json_checks": [{"path": "$"} | check]}]}


FILES = {
    "no deeper than 200": lambda: (PLAN, "[" * 30 * MB),
    "at most 50000": lambda: (PLAN, json.dumps({"steps": [work(f"s{n}") for n in range(50_001)]})),
    "at most 1000": lambda: ("workflow.json", {"schedules": [schedule(f"s{n}") for n in range(1001)]}),
    "at most 20": lambda: ("workflow.json", {"notifications": {"urls": [f"secret:S{n}" for n in range(21)]}}),
    "100 KB": lambda: ("variables/variables.json", {"variables": [{"name": "A", "value": "x" * 100_001}]}),
    "1,000,000 commas": lambda: ("variables/variables.json", '{"variables": [' + "{}," * 10 * MB + "{}]}"),
    "repeats": lambda: (PLAN, {"steps": [work("a", validation_schema=gate(pattern="((a{999}){999}){999}"))]}),
}


@pytest.mark.parametrize("words", FILES)
def test_a_definition_that_holds_too_much_is_refused(site, words):
    name, content = FILES[words]()
    said = capped("check", site.workflow([work("a")], files={name: content}))
    assert name in said
    assert words in said


@pytest.mark.parametrize(("sizes", "words"), [([10_000], "larger than 32 MB"), ([30] * 100, "exceed 128 MB")])
def test_files_that_are_too_large_are_refused_unread(site, sizes, words):
    flow = site.workflow([script("a")])
    for number, size in enumerate(sizes):
        sparse(flow / f"learnings/a/{number}.bin", size * MB)
    assert words in capped("check", flow)


def test_links_that_make_a_folder_endless_are_refused(site):
    flow = site.workflow([script("a")])
    for name in ("one", "two"):
        (flow / "learnings/a" / name).symlink_to(".")
    assert "a link that leads back" in capped("check", flow)


def test_a_secret_or_arguments_without_end_are_refused(site):
    huge = sparse(site.root / "huge", 10_000 * MB)
    assert "64 KB" in capped("secrets", "set", "TOKEN", stdin=huge)
    assert "32 MB" in capped("call", "check_workflow", "-", stdin=huge)


def test_too_long_a_variable_answer_note_or_batch_is_refused(site):
    flow, long = site.workflow([ask("q")]), "x" * 100_001
    [question] = site.api.run(flow).questions
    assert "100 KB" in capped("run", flow, "--var", f"A={long}")
    assert "100 KB" in capped("answer", question.id, long)
    assert "100000 characters" in capped("answer", question.id, "yes", "--note", long)
    edits = {"workflow": str(flow), "reason": "More", "edits": [batch("delete_steps")] * 1001}
    assert "at most 1000" in capped("call", "apply_edits", json.dumps(edits))


def test_too_large_a_selection_file_fails_its_step(site):
    flow = site.workflow([routing("mode", {"a": "end", "b": "end"}, route_source_file="pick.json")])
    sparse(flow / "pick.json", 10_000 * MB)
    assert "pick.json" in capped("run", flow, status=1)


@pytest.mark.parametrize(
    ("code", "check", "words"),
    [
        ("open('out.json', 'w').truncate(10**10)", {}, "64 MB"),
        ("json.dump('a' * 60 + '!', open('out.json', 'w'))", {"pattern": "^(a|aa)+$"}, "could not be checked"),
    ],
)
def test_a_gate_that_would_take_too_much_fails(site, code, check, words):
    assert words in capped("run", site.workflow([script("a", code=code, validation_schema=gate(**check))]), status=1)
