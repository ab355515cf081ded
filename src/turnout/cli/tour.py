"""The guided tour. It runs real `turnout` commands on the refunds template, and checks what each one did."""

import os
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from textwrap import indent
from xml.etree import ElementTree

from turnout import templates
from turnout.cli.terminal import say
from turnout.handlers import execute_run
from turnout.journal.lineage import plan_run_id
from turnout.operations.context import Context
from turnout.operations.principal import Principal
from turnout.operations.registry import find
from turnout.operations.views.history import list_questions
from turnout.reports.runs import Question
from turnout.runners.inline import InlineRunner
from turnout.store.home import Home

WORKFLOW = "refunds"
SCRIPT = "learnings/assess/main.py"
GOOD_LINE, BAD_LINE = "cents = round(amount * 100)", "cents = int(amount * 100)"
SMALL_REFUNDS = [("A-1001", 1250), ("A-1002", 1999), ("A-1004", 3500)]
ALL_REFUNDS = sorted([*SMALL_REFUNDS, ("A-1003", 48000)])
EXIT_FAILED, EXIT_WAITING = 1, 3


class StageFailed(Exception):
    """A stage of the tour did not do what the tour said it would."""


class Tour:
    """The stages of the tour. Its workflow and its records are both inside `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._workflow, self._home = folder, folder / WORKFLOW, folder / "home"
        self._stage = 0

    def run(self) -> None:
        templates.copy(WORKFLOW, self._workflow)
        self._show_plan()
        question = self._run_batch()
        self._approve(question)
        self._run_again()
        self._record(plan_run_id(question.run_id))
        self._break_script()

    def _show_plan(self) -> None:
        self._explain("A plan", "This workflow pays the refunds in a CSV file, and asks a person about the large ones.")
        self._turnout("graph", WORKFLOW)

    def _run_batch(self) -> Question:
        self._explain("A batch", "Each row runs by itself, so three are paid while the fourth waits for an answer.")
        self._turnout("run", WORKFLOW, exits=EXIT_WAITING)
        self._expect_ledger(SMALL_REFUNDS)
        questions = self._open_questions()
        _expect("The items that wait are", [question.item_key for question in questions], ["A-1003"])
        return questions[0]

    def _approve(self, question: Question) -> None:
        self._explain("An approval", "No process is left waiting, so the answer could just as well come next week.")
        self._turnout("answer", question.id, "accept")
        self._expect_ledger(ALL_REFUNDS)

    def _run_again(self) -> None:
        self._explain("A second run", "Turnout remembers which rows are done, so nobody is asked or paid twice.")
        self._turnout("run", WORKFLOW)
        self._expect_ledger(ALL_REFUNDS)

    def _record(self, run_id: str) -> None:
        self._explain(
            "A test", "The first run becomes a test case, which replays the scripts with the recorded answer."
        )
        self._turnout("test", WORKFLOW, "--record", run_id, "--name", "first-run")
        self._turnout("test", WORKFLOW)

    def _break_script(self) -> None:
        self._explain(
            "A bug", "This edit crashes nothing and pays one customer a cent too little. The test catches it."
        )
        script = self._workflow / SCRIPT
        script.write_text(script.read_text().replace(GOOD_LINE, BAD_LINE))
        say(f"  {WORKFLOW}/{SCRIPT}\n  - {GOOD_LINE}\n  + {BAD_LINE}\n")
        self._turnout("test", WORKFLOW, "--junit", "report.xml", exits=EXIT_FAILED)
        report = self._folder / "report.xml"
        failures = ElementTree.parse(report).findall(".//failure") if report.exists() else []
        _expect("The number of failed cases is", len(failures), 1)
        self._expect_ledger(ALL_REFUNDS)

    def _explain(self, title: str, sentence: str) -> None:
        self._stage += 1
        say(f"\n{self._stage}. {title}", bold=True)
        say(f"{sentence}\n")

    def _turnout(self, *words: str, exits: int = 0) -> None:
        """Run a command with no terminal, so that it cannot prompt, and show what it printed."""
        say(f"  $ turnout {shlex.join(words)}", "running")
        done = subprocess.run(
            [sys.executable, "-m", "turnout", *words],
            cwd=self._folder,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        say(indent(done.stdout.rstrip(), "  "))
        _expect("The command's exit status is", done.returncode, exits)

    def _environment(self) -> dict[str, str]:
        """Without the user's settings, the tour cannot reach their database, their cluster or their phone."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("TURNOUT_") or name == "TURNOUT_SANDBOX"
        }
        return kept | {"TURNOUT_HOME": str(self._home)}

    def _open_questions(self) -> list[Question]:
        with closing(Home(self._home, scratch=True)) as home:
            ctx = Context(home, Principal.admin("tour"), InlineRunner(home, execute_run))
            return list(find(list_questions.__name__).call_blocking(ctx, {}).questions)

    def _expect_ledger(self, expected: list[tuple[str, int]]) -> None:
        with closing(sqlite3.connect(self._workflow / "db/db.sqlite")) as db:
            paid = db.execute("SELECT order_id, cents FROM payments ORDER BY order_id").fetchall()
        _expect("The ledger holds", paid, expected)
        say(f"\n  In the ledger: {', '.join(f'{order} {cents / 100:.2f}' for order, cents in paid)}", "ok")


def _expect(subject: str, found: object, expected: object) -> None:
    if found != expected:
        raise StageFailed(f"{subject} {found}, but the tour expected {expected}.")
