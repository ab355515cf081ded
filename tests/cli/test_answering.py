"""Edits and fields in `turnout answer`, by option and on a terminal."""

import json

import pytest

from support.plans import branch
from support.site import output, save, script
from support.terminal import Terminal

CHECK = {"file_name": "response.json", "json_checks": [{"path": "$.fields.amount", "max_value": 500}]}
STEPS = [
    script("draft", code="Path('post.md').write_text('first draft')", context_output="post.md"),
    branch(
        "ok",
        {"send": "end", "hold": "end"},
        route_source="human",
        context_dependencies=["post.md"],
        editable=["post.md"],
        fields=[{"name": "amount", "type": "number"}],
        validation_schema={"files": [CHECK]},
    ),
]


@pytest.fixture
def run(site, monkeypatch):
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.setenv("EDITOR", "printf ', edited' >>")
    return site.api.run(site.workflow(STEPS))


def approved(run):
    return output(run, "ok/post.md"), json.loads(output(run, "ok/response.json"))["fields"]["amount"]


def test_options_give_the_file_and_the_field(site, run):
    answer = "answer", run.questions[0].id, "send"
    save(site.root / "better.md", "better £".encode("utf-16"))
    save(site.root / "legacy.md", "better £".encode("cp1252"))
    assert "Save it as UTF-8" in site.cli(*answer, "--file", "post.md=legacy.md", status=2).stderr
    assert '"amount" needs a value' in site.cli(*answer, status=2).stderr
    site.cli(*answer, "--file", "post.md=better.md", "--field", "amount=114,50")
    assert approved(run) == ("better £", 114.5)


def test_a_terminal_opens_the_editor_asks_for_fields_and_keeps_the_edit_after_a_refusal(site, run):
    terminal = Terminal(site, "answer", run.questions[0].id, "send")
    terminal.answer("amount (a number): ", "1,250\n")
    terminal.expect("Type 1250 or 1.25.")
    terminal.answer("amount (a number): ", "1250\n")
    terminal.expect("does not pass the checks")
    terminal.answer("Edit post.md? [y/N] ", "\n")
    terminal.answer("Answer: ", "send\n")
    terminal.answer("amount (a number) [1250]: ", "125\n")
    terminal.answer("Note (optional): ", "\n")
    terminal.finish()
    assert approved(run) == ("first draft, edited", 125)


def test_an_editor_that_fails_sends_nothing(site, run, monkeypatch):
    monkeypatch.setenv("EDITOR", "false")
    assert "nothing was sent" in Terminal(site, "answer", run.questions[0].id, "send").finish(status=2)
    assert site.api.get_question(run.questions[0].id).status == "open"
